"""What can be told of a user's C or C++ expression before there is a frame to evaluate it in."""

from __future__ import annotations

import re

_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
_INNERMOST = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
_LOOSE_OPERATOR = re.compile(r"^\s*(?:[=<>|/%^?,]|!=|&&)|[-=!<>&|+*/%^?:,~]\s*$")


def assigns(expression: str) -> bool:
    return bool(_ASSIGNMENT.search(_QUOTED.sub("0", expression)))


def flaw_of(expression: str) -> str | None:
    """Why no debugger could evaluate it, where that is plain to see."""
    code = _QUOTED.sub("0", expression)
    if not code.strip():
        return "is empty"
    if "'" in code or '"' in code:
        return "has a quote that is not closed"
    if _LOOSE_OPERATOR.search(code):
        return "has an operator without its operand"
    while (reduced := _INNERMOST.sub("0", code)) != code:
        code = reduced
    return "has brackets that do not match" if re.search(r"[][()]", code) else None
