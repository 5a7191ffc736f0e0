"""Errors, argument values, printf formats, times and files: what has no idea of a history.

It uses no other package of flightrec.
"""
