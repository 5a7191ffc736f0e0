"""The {} formats of flightrec.hpp, as {fmt} shows them. native/print/braces_*.c is its twin."""

from flightrec.base.braces.parser import parse_braces

__all__ = ["parse_braces"]
