# Each target fetches what it needs into .venv and .cache. KUBERNETES_VERSION picks the test cluster's version.

WITH := hack/with-tools
SOURCES := Cargo.toml Cargo.lock pyproject.toml requirements/dev.txt $(shell find rust/core/src rust/bindings -type f)

.PHONY: help build demo test test-nodes lint check-macos format generate chaos bench bench-smoke fuzz dist clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

build: .venv/built ## Build lastcall into .venv

.venv/built: $(SOURCES)
	$(WITH) maturin develop --release --uv
	@touch $@

demo: build ## Watch stuck Jobs end on a throwaway cluster
	@$(WITH) python -m hack.demo

test: build ## Run the Rust and Python tests
	$(WITH) cargo test --locked --quiet -p lastcall-core
	$(WITH) pytest --numprocesses 2 --dist loadfile -m "not alone"
	$(WITH) pytest -m alone

test-nodes: build ## Test with a second node, on cgroup v2 under qemu; needs root and apt
	$(WITH) pytest tests/nodes $(PYTEST_FLAGS)

lint: build ## Check style, types, layers and generated files
	$(WITH) ruff check
	$(WITH) ruff format --check
	$(WITH) mypy
	$(WITH) python -m mypy.stubtest lastcall._core
	$(WITH) lint-imports
	$(WITH) cargo fmt --all --check
	$(WITH) cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	$(WITH) rustfmt --edition 2024 --check benches/peers/bare_scan.rs
	$(WITH) clippy-driver --edition 2024 --crate-type lib --emit metadata --out-dir target -D warnings benches/peers/bare_scan.rs
	$(WITH) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(WITH) cargo clippy --locked --manifest-path rust/fuzz/Cargo.toml --target-dir target -- -D warnings
	$(WITH) python -m hack.generate --check
	$(WITH) sh -c '"$$(python tests/cluster/tools.py actionlint)/actionlint" .github/workflows/*.yaml'

check-macos: ## Check that the Rust code compiles for a Mac
	$(WITH) sh -ec 'rust=$$(python tests/cluster/tools.py "rust 1.96.*" "rust-std-aarch64-apple-darwin 1.96.*"); \
		PATH=$$rust:$$PATH PYO3_NO_PYTHON=1 RUSTFLAGS=-Dwarnings cargo check --locked --target aarch64-apple-darwin --target-dir target/macos'

format: ## Format the code
	$(WITH) ruff format
	$(WITH) cargo fmt --all

generate: build ## Rewrite the manifests and the configuration page
	$(WITH) python -m hack.generate

chaos: build ## 3 replicas, 2,000 pods, 100 faults; SEED repeats a run
	$(WITH) python -m hack.chaos $(SEED)

bench: build ## Measure against the peers, into .benchmarks/
	$(WITH) python -m compileall -q python
	$(WITH) pytest benches $(PYTEST_FLAGS)

bench-smoke: build ## Run each benchmark once, at a tiny size
	$(WITH) pytest benches --tiny

fuzz: build ## Fuzz what is parsed by hand; needs nightly Rust and cargo-fuzz
	hack/fuzz $(or $(SECONDS_EACH),300)

dist: ## Build the wheel and the sdist into dist/
	$(WITH) maturin build --release --out dist
	$(WITH) maturin sdist --out dist

clean: ## Remove everything built or fetched
	rm -rf .benchmarks .cache .venv dist target rust/fuzz/target python/lastcall/*.so
