"""Benchmarks that run Volley and its peers in turn. docs/benchmarks.md has the method."""
