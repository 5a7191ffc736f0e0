"""The parts of a conversion that say how its field is laid out."""

from __future__ import annotations

from typing import NamedTuple

#: Widths and precisions come from the target, so larger ones count as this. C promises 4,095.
MAX_FIELD = 4096
#: The same for other numbers in a format. A string's precision is one, since it only shortens.
MAX_NUMBER = 1 << 20

MISSING = "<missing>"
NULL = "<NULL>"
CUT_MARK = "..."


class Star(NamedTuple):
    """A width or precision that an argument gives."""

    argument: int


class Field(NamedTuple):
    """Flags, width and precision, with every `*` resolved."""

    flags: str
    width: int
    precision: int | None

    def pad(self, text: str) -> str:
        """Fill with spaces up to the width, which counts bytes."""
        if not self.width:
            return text
        fill = " " * (self.width - (len(text) if text.isascii() else len(to_bytes(text))))
        return text + fill if "-" in self.flags else fill + text

    def pad_number(self, prefix: str, digits: str) -> str:
        """Like `pad`, but the 0 flag puts zeros between the prefix and the digits."""
        if "0" in self.flags and "-" not in self.flags:
            return prefix + digits.rjust(self.width - len(prefix), "0")
        return self.pad(prefix + digits)

    def sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""


def to_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # a surrogate that stands for no byte
        return text.encode("utf-8", "replace")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
