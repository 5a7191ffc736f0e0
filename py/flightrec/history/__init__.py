"""Typed records, and the ways to select among them.

It knows no stored format, and uses only `target` and `base`.
"""
