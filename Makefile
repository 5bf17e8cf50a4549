# Each target fetches what it needs into .venv and .cache. KUBERNETES_VERSION picks the test cluster's version.

WITH := hack/with-tools
# For what `make --jobs` may run beside the cluster's tests, and must not starve them.
NICELY := nice -n 19 $(WITH)
SOURCES := Cargo.toml Cargo.lock pyproject.toml requirements/dev.txt $(shell find rust/core/src rust/bindings -type f)

# Cargo's. With dev, the extension, the wheel and the Rust tests share one quick build.
export PROFILE ?= release
# Each has a cluster of its own, and mostly waits for it.
WORKERS ?= 4

# Otherwise cargo would limit itself to make's jobs.
unexport MAKEFLAGS MFLAGS

.PHONY: help tools build demo test test-quick test-python test-alone test-rust test-nodes test-engines lint check-macos format generate chaos
.PHONY: bench bench-smoke go-cache fuzz dist clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

tools:
	@$(WITH) true

build: .venv/built-$(PROFILE) ## Build lastcall into .venv

.venv/built-%: $(SOURCES) | tools
	@rm -f .venv/built-*
	$(WITH) maturin develop --profile $* --uv
	$(WITH) python -m compileall -q python
	@touch $@

demo: ## Watch stuck Jobs end on a throwaway cluster
	@echo "The first run fetches its tools and builds lastcall, which takes about 2 minutes on two cores. The demo takes 1 more."
	@$(MAKE) --no-print-directory build PROFILE=dev
	@$(WITH) python -m hack.demo

test: test-python test-rust ## Run the Python and Rust tests

test-quick: ## Run the tests that need no cluster, on a quick build
	@$(MAKE) --no-print-directory build test-rust PROFILE=dev
	$(WITH) pytest --quiet --numprocesses 2 tests/unit

test-python: test-alone ## Run the Python tests alone
	$(WITH) pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder -m "not alone" $(PYTEST_FLAGS)

# Those that a busy machine would upset.
test-alone: build
	$(WITH) pytest -m alone

# Only as part of the workspace does the core have the features that it was built with, and so need no second build.
test-rust: | tools ## Run the Rust tests alone
	$(NICELY) cargo test --locked --quiet --workspace

test-nodes: build ## Test with a second node, on cgroup v2 under qemu; needs root and apt
	$(WITH) pytest tests/nodes $(PYTEST_FLAGS)

test-engines: build ## Test with real Dask, Airflow, Spark and PyTorch; needs root, and fetches 3 GB
	$(WITH) pytest tests/engines $(PYTEST_FLAGS)

lint: build ## Check style, types, layers and generated files
	$(NICELY) ruff check
	$(NICELY) ruff format --check
	$(NICELY) mypy
	$(NICELY) python -m mypy.stubtest lastcall._core
	$(NICELY) lint-imports
	$(NICELY) python -m hack.layers
	$(NICELY) cargo fmt --all --check
	$(NICELY) cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	$(NICELY) rustfmt --edition 2024 --check benches/peers/bare_scan.rs
	$(NICELY) clippy-driver --edition 2024 --crate-type lib --emit metadata --out-dir target -D warnings benches/peers/bare_scan.rs
	$(NICELY) cargo clippy --locked --workspace --all-targets -- -D warnings
	@# Nothing is linked, so naming any library saves compiling libFuzzer.
	CUSTOM_LIBFUZZER_PATH=./libunused.a $(NICELY) cargo clippy --locked --manifest-path rust/fuzz/Cargo.toml --target-dir target -- -D warnings
	$(NICELY) python -m hack.generate --check
	$(NICELY) sh -c '"$$(python tests/cluster/tools.py actionlint)/actionlint" .github/workflows/*.yaml'

check-macos: ## Check that the Rust code compiles for a Mac
	$(WITH) sh -ec 'rust=$$(python tests/cluster/tools.py "rust 1.96.*" "rust-std-aarch64-apple-darwin 1.96.*"); \
		PATH=$$rust:$$PATH PYO3_NO_PYTHON=1 RUSTFLAGS=-Dwarnings cargo check --locked --target aarch64-apple-darwin --target-dir target/macos'

format: ## Format the code
	$(WITH) ruff format
	$(WITH) cargo fmt --all

generate: build ## Rewrite the manifests and the configuration page
	$(WITH) python -m hack.generate

chaos: build ## Random faults, with 2,000 pods and on a full node; SEED repeats a run
	$(WITH) python -m hack.chaos $(SEED)

bench: build ## Measure against the peers, into .benchmarks/
	$(WITH) python -m compileall -q python
	$(WITH) pytest benches $(PYTEST_FLAGS)

bench-smoke: build go-cache ## Run each benchmark once, at a tiny size
	$(WITH) pytest benches --tiny

# Compiles the client-go peer ahead of the benchmarks, which leave it out where Go is missing.
go-cache: | tools
	! command -v go || $(NICELY) go build -C benches/peers/informer -o /dev/null

fuzz: build ## Fuzz what is parsed by hand; needs nightly Rust and cargo-fuzz
	hack/fuzz $(or $(SECONDS_EACH),300)

dist: ## Build the wheel and the sdist into dist/
	$(WITH) maturin build --release --out dist
	$(WITH) maturin sdist --out dist

clean: ## Remove everything built or fetched
	rm -rf .benchmarks .cache .venv dist target rust/fuzz/target python/lastcall/*.so
