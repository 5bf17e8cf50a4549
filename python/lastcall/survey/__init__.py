"""Read-only looks at a cluster, live or saved: what `explain`, `audit` and `wait` are made of."""
