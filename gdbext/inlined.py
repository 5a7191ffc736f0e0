"""Evaluating at the first instruction of an inlined function.

There GDB shows the caller's frame, unless one of the user's own breakpoints was hit. An expression
would then find none of the function's variables, or the caller's of the same name.
"""

from __future__ import annotations

import re
from itertools import count
from typing import NamedTuple

import gdb

#: A literal or a member, to be left alone; or else a name.
_WORD = re.compile(r"""("(?:\\.|[^"])*"|'[^']*'|(?:[.$]|->|::)\s*\w+|\w+\s*::\s*\w+|\d\w*)|\w+""")


class Function(NamedTuple):
    """What tells a function, or one inlined call of it, from any other."""

    start: int
    end: int
    name: str


def scope_at(pc: int, location: str, source: tuple[str | None, int | None]) -> gdb.Block | None:
    """A breakpoint's block: in the function that it names, or outside those that its line calls."""
    name = re.escape(re.sub(r"^[^:]+\.\w+:|\(.*", "", location))
    try:
        scope = inner = block = gdb.block_for_pc(pc)
    except RuntimeError:
        return None
    while block is not None:
        if (function := block.function) is not None:
            if re.search(rf"(^|::| ){name}(<.*>)?(\(|$)", str(function)):
                return inner
            inner = block.superblock
            # An inlined function's symbol has the place of its call.
            if function_of(inner) and (function.symtab.filename, function.line) == source:
                scope = inner
        block = block.superblock
    return scope


def function_of(block: gdb.Block | None) -> Function | None:
    while block is not None and block.function is None:
        block = block.superblock
    return None if block is None else Function(block.start, block.end, str(block.function))


def evaluate_in(scope: gdb.Block, frame: gdb.Frame, expression: str) -> gdb.Value:
    """The scope's variables reach GDB's parser as convenience variables."""
    if expression.isidentifier() and (alone := _variable(expression, scope)):
        return alone.value(frame)  # a copy would forget which parts were optimised out
    numbers = count()

    def held(symbol: gdb.Symbol) -> str:
        value, name = symbol.value(frame), f"_flightrec_{next(numbers)}"
        if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        address = value.address
        gdb.set_convenience_variable(name, value if address is None else address)
        return f"${name}" if address is None else f"(*${name})"

    def replace(word: re.Match[str]) -> str:
        if word[1]:
            return word[0]
        if symbol := _variable(word[0], scope):
            return held(symbol)
        is_member = gdb.lookup_symbol(word[0], scope)[1]
        this = _variable("this", scope) if is_member else None
        return f"{held(this)}->{word[0]}" if this else word[0]

    return gdb.parse_and_eval(_WORD.sub(replace, expression))


def _variable(name: str, scope: gdb.Block) -> gdb.Symbol | None:
    symbol = gdb.lookup_symbol(name, scope)[0]
    return symbol if symbol and (symbol.is_variable or symbol.is_argument) else None
