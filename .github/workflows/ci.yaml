name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Lint and test, as root for the real kubelet
        run: |
          sudo git config --system safe.directory '*'
          sudo --preserve-env env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run

  wheel:
    strategy:
      matrix:
        include:
          - { target: x86_64, runner: ubuntu-24.04 }
          - { target: aarch64, runner: ubuntu-24.04-arm }
          - { target: universal2-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2014"
          args: --release --out dist ${{ matrix.target == 'x86_64' && '--sdist' || '' }}
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/lastcall" explain -f tests/fixtures/recorded/main-fails.json | grep ContainerFailed
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist

  # The harness cannot run a Kubernetes that is newer than conda-forge's.
  kind:
    strategy:
      fail-fast: false
      matrix:
        minors-behind: [0, 1, 2]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Start a cluster of that release
        env:
          BEHIND: ${{ matrix.minors-behind }}
        run: |
          minor=$(curl -fsSL https://dl.k8s.io/release/stable.txt | cut -d. -f2)
          version=$(curl -fsSL "https://dl.k8s.io/release/stable-1.$((minor - BEHIND)).txt")
          go install sigs.k8s.io/kind@latest
          PATH=$(go env GOPATH)/bin:$PATH
          kind build node-image --type release --image localhost/node:1 "$version"
          kind create cluster --image localhost/node:1 --wait 3m
          docker build -f deploy/Dockerfile -t localhost/lastcall:1 .
          echo "FROM busybox:stable" | docker build -t localhost/busybox:1 -
          kind load docker-image localhost/lastcall:1 localhost/busybox:1
      - name: Install the chart and check it
        run: |
          make build
          helm install lastcall deploy/chart -n lastcall --create-namespace --wait --wait-for-jobs \
            --set image.repository=localhost/lastcall --set-string image.tag=1
          .venv/bin/lastcall check --image localhost/busybox:1
      - name: Harm no pod on a full node
        run: hack/with-tools python -m hack.full_node
