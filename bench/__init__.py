"""Benchmarks. `make bench` runs them, and docs/performance.md holds the figures."""
