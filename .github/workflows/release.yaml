name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      repository: ${{ steps.names.outputs.repository }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: The tag must be the version in Cargo.toml
        id: names
        run: |
          grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          echo "version=${GITHUB_REF_NAME#v}" >>"$GITHUB_OUTPUT"
          echo "repository=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  # It also builds the wheels.
  ci:
    needs: version
    uses: ./.github/workflows/ci.yaml

  # Each on a runner of its own kind, as emulating the Rust build takes an hour.
  image:
    needs: [version, ci]
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          file: deploy/Dockerfile
          push: true
          sbom: true
          tags: ${{ needs.version.outputs.repository }}:${{ needs.version.outputs.version }}-${{ matrix.architecture }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}

  publish:
    needs: [version, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      REPOSITORY: ${{ needs.version.outputs.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the two images
        id: image
        run: |
          docker buildx imagetools create --tag "$REPOSITORY:$VERSION" "$REPOSITORY:$VERSION"-{amd64,arm64}
          digest=$(docker buildx imagetools inspect "$REPOSITORY:$VERSION" --format '{{ json .Manifest }}' | jq -r .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - name: Push a chart that names that image
        id: chart
        run: |
          yq --inplace '.image.repository = strenv(REPOSITORY)' deploy/chart/values.yaml
          helm package deploy/chart --destination dist
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/lastcall-$VERSION.tgz" "oci://$REPOSITORY/charts" >pushed 2>&1 || { cat pushed; exit 1; }
          echo "digest=$(sed -n 's/^Digest: //p' pushed)" >>"$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v4
        with:
          subject-name: ${{ env.REPOSITORY }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v4
        with:
          subject-name: ${{ env.REPOSITORY }}/charts/lastcall
          subject-digest: ${{ steps.chart.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v4
        with:
          subject-path: dist/*
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
