"""Asks a Prometheus what running pods are doing. The core words the queries and reads the answers."""
