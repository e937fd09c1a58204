"""The tables and queries of each benchmark."""
