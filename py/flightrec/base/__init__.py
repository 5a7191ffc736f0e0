"""Errors, values, levels, formats, times, files and checked JSON: what has no idea of a history.

It uses no other package of flightrec.
"""
