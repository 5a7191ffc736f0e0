"""How custom conversions and copied structs are shown, since a program's callbacks cannot run."""

from __future__ import annotations

from typing import Callable, Optional

from flightrec.base.errors import UsageError
from flightrec.base.printf.spec import CUT_MARK
from flightrec.base.values import Blob

#: Given the argument's word. Returning None leaves the address.
Formatter = Callable[[int], object]
#: Returning None leaves the bytes in hex.
BlobPrinter = Callable[[Blob], Optional[str]]

_formatters: dict[str, Formatter] = {}
_blob_printer: BlobPrinter | None = None


def register_formatter(letter: str, formatter: Formatter | None) -> Formatter | None:
    """Show `%letter` through `formatter`, or no longer if it is None. Returns the previous one."""
    if len(letter) != 1 or not "!" <= letter <= "~" or letter == "%":
        raise UsageError(f"{letter!r} cannot name a conversion: give one letter, such as 't'")
    previous = _formatters.pop(letter, None)
    if formatter is not None:
        _formatters[letter] = formatter
    return previous


def register_blob_printer(printer: BlobPrinter | None) -> BlobPrinter | None:
    """Show copied structs and arrays through `printer`. Returns the previous one."""
    global _blob_printer
    previous, _blob_printer = _blob_printer, printer
    return previous


def formatter_of(letter: str) -> Formatter | None:
    return _formatters.get(letter)


def letters() -> str:
    """The letters that have a formatter."""
    return "".join(_formatters)


def show_word(letter: str, word: int) -> str:
    address = f"{word:#x}" if word else "(nil)"
    formatter = _formatters.get(letter)
    try:
        shown = formatter(word) if formatter else None
        return address if shown is None else str(shown)
    except Exception as error:  # a user's code spoils one field, not the dump
        return _spoiled(address, error)


def show_blob(blob: Blob) -> str:
    digits = blob.data.hex() + (CUT_MARK if blob.cut else "")
    try:
        shown = _blob_printer(blob) if _blob_printer else None
        return digits if shown is None else str(shown)
    except Exception as error:  # as above
        return _spoiled(digits, error)


def _spoiled(plain: str, error: Exception) -> str:
    return f"<{plain}: {type(error).__name__}: {error}>"
