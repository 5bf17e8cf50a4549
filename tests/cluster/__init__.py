"""A throwaway Kubernetes cluster of real binaries, for tests, benchmarks and the demo."""
