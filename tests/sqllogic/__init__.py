"""Runs sqllogictest files on Volley or DuckDB. CONTRIBUTING.md describes the format."""
