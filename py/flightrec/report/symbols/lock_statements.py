"""Which field of which type a line of source takes as its lock."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from flightrec.report.symbols.shapes import Shape

_STEP = r"(?:\.|->)\w+|\[[\w +*%&-]+\]"
_CHAIN = rf"[A-Za-z_]\w*(?:{_STEP})*"
_C_CALL = re.compile(r"\b(?:pthread_(?:mutex|rwlock|cond|barrier)|sem|mtx|cnd)_\w+")
_BEFORE = r"(?:if ?\(!?|return |(?:\w+ )?\w+ = |\(void\) ?)?"
_STATEMENTS = [
    re.compile(rf"{_BEFORE}{text}[^;()?]*\)?[ ;{{]*")
    for text in (
        _C_CALL.pattern + r" ?\(([^;()?]*)\)",
        r"(?:const )?(?:std::)?(?:lock_guard|(?:unique|scoped|shared)_lock)(?:<[\w:, ]*>)? \w+ ?"
        r"[({]([^;(){}?]*)[)}]",
        rf"({_CHAIN})\.(?:lock|lock_shared|wait)\(\w*\)",
    )
]


class Field(NamedTuple):
    owner: Shape
    offset: int
    path: str  # "queue.lock"


def operands(line: str) -> list[str]:
    """None unless the line is one call that takes a lock, and nothing else."""
    text = " ".join(re.sub(r"//.*|/\*.*?\*/", " ", line).split())
    match = next(filter(None, (each.fullmatch(text) for each in _STATEMENTS)), None)
    return [each.strip() for each in match[1].split(",")] if match else []


def locked_field(line: str, kind: str, shape_named: Callable[[str], Shape | None]) -> Field | None:
    """None unless exactly one operand can be a lock of that kind, and it is a field."""
    fields = []
    given = operands(line)
    # In C the locks come first, and only a condition's wait has a second.
    count = 2 if re.search(r"\b(pthread_cond|cnd)_", line) else 1
    for operand in given[:count] if _C_CALL.search(line) else given:
        shape, field = _follow(operand.lstrip("&").strip(), shape_named)
        while shape and shape.kind in ("pointer", "reference"):
            shape, field = shape.element, None
        if shape is None or shape.lock_kind in (kind, ""):
            fields.append(field if shape and shape.lock_kind else None)
    return fields[0] if len(fields) == 1 else None


def _follow(
    chain: str, shape_named: Callable[[str], Shape | None]
) -> tuple[Shape | None, Field | None]:
    """Its type, and where it lies in the last object that a pointer or an index led to."""
    if not re.fullmatch(_CHAIN, chain):
        return None, None
    root = re.split(r"\W", chain)[0]
    shape, field = shape_named(root), None
    if shape is None and (this := shape_named("this")):
        shape, chain = this, f"this->{chain}"
    for step in re.findall(_STEP, chain):
        if shape and shape.kind == "reference":
            shape, field = shape.element, None
        if shape and step[0] != ".":
            is_followed = shape.kind in ("pointer", "array", "vector")
            is_plain = shape.kind != "array" or len(shape.lengths) == 1
            shape, field = shape.element if is_followed and is_plain else None, None
        if shape and step[0] != "[":
            member = shape.member(step.lstrip(".->"))
            if member is None:
                return None, None
            owner, offset, path = field or (shape, 0, "")
            field = Field(owner, offset + member.offset, f"{path}.{member.name}".lstrip("."))
            shape = member.shape
    return shape, field
