"""FLIGHTREC_SECRET, for Python."""

from __future__ import annotations

from flightrec.base.values import WITHHELD_TEXT


class Secret(str):
    """The text that stands for a value. Any conversion of a recorder's format takes it."""

    __slots__ = ()


def secret(value: object) -> str:
    """In place of an argument that must never be kept: the record shows <withheld>."""
    return Secret(WITHHELD_TEXT)
