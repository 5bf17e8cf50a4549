"""The public API: verdicts for pods that a program already has."""
