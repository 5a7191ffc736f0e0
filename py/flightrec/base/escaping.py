"""Keeps recorded text on one line and harmless to a terminal, as native/base/escape.c does."""

from __future__ import annotations

import re

_ESCAPES = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), 0x7F)},
    # C1 controls, line separators, marks that reorder text, and surrogates
    **{
        code: f"\\u{code:04x}"
        for first, last in ((0x80, 0x9F), (0x2028, 0x202E), (0x2066, 0x2069), (0xD800, 0xDFFF))
        for code in range(first, last + 1)
    },
    **{0xDC00 + byte: f"\\x{byte:02x}" for byte in range(0x80, 0x100)},
    ord("\n"): "\\n",
    ord("\r"): "\\r",
    ord("\t"): "\\t",
}


def escape(text: str) -> str:
    """Show control characters, and bytes that surrogateescape kept, as C escapes."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def without_colours(text: str) -> str:
    """Another program's line, less the sequences with which it coloured a terminal."""
    return re.sub(r"\x1b\[[\d;]*[mK]", "", text) if "\x1b" in text else text
