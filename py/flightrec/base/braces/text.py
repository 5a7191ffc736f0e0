"""Text in a {} field, which is measured in characters and columns where printf counts bytes."""

from __future__ import annotations

import re

from flightrec.base.printf.spec import CUT_MARK
from flightrec.base.values import CutText

#: Characters of two columns, by the estimate of C++20 in [format.string.std].
_WIDE = re.compile(
    "[\u1100-\u115f\u2329\u232a\u2e80-\u303e\u3040-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe19"
    "\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\U0001f300-\U0001f64f\U0001f900-\U0001f9ff"
    "\U00020000-\U0002fffd\U00030000-\U0003fffd]"
)
_ESCAPES = {
    **{
        code: f"\\x{code & 255:02x}"
        for code in (*range(0x20), *range(0x7F, 0xA1), *range(0xDC80, 0xDD00))
    },
    **str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r", "\\": r"\\"}),
}


def format_characters(text: str, precision: int | None, quote: str) -> str:
    """A `quote` surrounds the text, which is then escaped."""
    shown = quote + text.translate(_ESCAPES).replace(quote, "\\" + quote) + quote if quote else text
    if precision is not None and len(shown) >= precision:
        return shown[:precision]
    return shown + CUT_MARK if isinstance(text, CutText) else shown


def aligned(text: str, width: int, align: str, fill: str) -> str:
    if len(text) >= width:
        return text
    missing = width - len(text) - (0 if text.isascii() else len(_WIDE.findall(text)))
    before = missing if align == ">" else missing // 2 if align == "^" else 0
    return fill * before + text + fill * (missing - before)
