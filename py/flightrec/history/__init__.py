"""Typed records, and the ways to select among them."""
