"""Seeded random tables and queries whose results SQL fixes, run on Volley and on DuckDB.

Nothing overflows, whatever depends on order has a total one, and floats are only added where every
partial sum is exact. What docs/differences.md lists is never generated.
"""
