"""POSIX extended regular expressions, matched in polynomial time.

Python's `re` has another syntax, and backtracks for ever on `(a*)*b`. Here each part of an
expression maps a set of positions in the name to the set where it can end. Sets are bit masks.
native/base/pattern.c reads the same language, and a test compares the two on generated patterns.
"""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from typing import NamedTuple, Union

_MAX_LENGTH = 4096
_MAX_DEPTH = 32
_MAX_REPEATS = 5
_MAX_COUNT = 32767  # RE_DUP_MAX
_LIBRARY_STEPS = 2048
_SPECIAL = frozenset(r"\.[()*+?{|^$")
_BOUND = re.compile(r"([0-9]*)(,?)([0-9]*)\}")
# Names are matched in capitals.
_CLASSES = {
    "alpha": string.ascii_letters,
    "upper": string.ascii_uppercase,
    "lower": string.ascii_uppercase,
    "digit": string.digits,
    "alnum": string.ascii_letters + string.digits,
    "xdigit": string.hexdigits,
    "space": string.whitespace,
    "blank": " \t",
    "punct": string.punctuation,
    "graph": "".join(map(chr, range(33, 127))),
    "print": "".join(map(chr, range(32, 127))),
    "cntrl": "".join(map(chr, range(32))) + "\x7f",
}
_WORD = _CLASSES["alnum"] + "_"
_SHORTHANDS = {"w": _WORD, "s": string.whitespace}

# Each takes the characters before and after a position; "" is beyond the name.
_ANCHORS: dict[str, Callable[[str, str], bool]] = {
    "^": lambda before, after: not before,
    "$": lambda before, after: not after,
    r"\`": lambda before, after: not before,
    r"\'": lambda before, after: not after,
    r"\b": lambda before, after: _in_word(before) != _in_word(after),
    r"\B": lambda before, after: _in_word(before) == _in_word(after),
    r"\<": lambda before, after: not _in_word(before) and _in_word(after),
    r"\>": lambda before, after: _in_word(before) and not _in_word(after),
}


def _in_word(char: str) -> bool:
    return bool(char) and char in _WORD


def _capital(char: str) -> str:
    return char.upper() if char.isascii() else char


class _OneOf(NamedTuple):
    ranges: tuple[tuple[str, str], ...]
    negated: bool = False
    is_set: bool = True  # to the library, which has shorter steps for . and for ASCII

    def holds(self, char: str) -> bool:
        char = _capital(char)
        return any(low <= char <= high for low, high in self.ranges) != self.negated


def _character(char: str) -> _OneOf:
    return _OneOf(((_capital(char), _capital(char)),), is_set=not char.isascii())


class _Anchor(NamedTuple):
    spelling: str


class _Choice(NamedTuple):
    branches: tuple[tuple[_Node, ...], ...]


class _Repeat(NamedTuple):
    body: _Node
    least: int
    most: int | None


_Node = Union[_OneOf, _Anchor, _Choice, _Repeat]


class Expression:
    """A compiled expression that ignores letter case. A malformed one is a ValueError."""

    def __init__(self, pattern: str) -> None:
        if len(pattern.encode(errors="replace")) > _MAX_LENGTH:
            raise ValueError(f"it is longer than {_MAX_LENGTH} bytes")
        self.pattern = pattern
        self._literal = pattern.isascii() and _SPECIAL.isdisjoint(pattern)
        self._tree = _Parser(pattern).choice(0)

    def fullmatch(self, name: str) -> bool:
        if self._literal:
            return name.isascii() and name.lower() == self.pattern.lower()
        return bool(_Matcher(name).ends(self._tree, 1) >> len(name))

    @property
    def fits_library(self) -> bool:
        """Whether a program has room for it: the library writes counted repeats out."""
        return _steps(self._tree, 0) <= _LIBRARY_STEPS


def _steps(node: _Node, used: int) -> int:
    """The length of native/base/pattern.c's automaton after this node, until that is too much."""
    if used > _LIBRARY_STEPS:
        return used
    if isinstance(node, _Choice):
        for index, branch in enumerate(node.branches):
            used += 2 * bool(index)
            for part in branch:
                used = _steps(part, used)
        return used
    if isinstance(node, _Repeat):
        size = _steps(node.body, used) - used
        if used + size > _LIBRARY_STEPS or not size:
            return used + size
        if node.most is None:
            return used + size * max(node.least, 1) + 1 + (node.least == 0)
        return used + size * node.most + node.most - node.least
    if isinstance(node, _OneOf) and node.is_set:
        return used + 9 + 4 * sum(not high.isascii() for _, high in node.ranges)
    return used + 1


class _Matcher:
    def __init__(self, name: str) -> None:
        self._name = name
        self._known: dict[tuple[int, int], int] = {}

    def ends(self, node: _Node, starts: int) -> int:
        found = 0
        while starts:
            start = starts.bit_length() - 1
            starts ^= 1 << start
            key = id(node), start
            if key not in self._known:
                self._known[key] = self._ends_from(node, start)
            found |= self._known[key]
        return found

    def _ends_from(self, node: _Node, start: int) -> int:
        char = self._name[start : start + 1]
        if isinstance(node, _OneOf):
            return 2 << start if char and node.holds(char) else 0
        if isinstance(node, _Anchor):
            return _ANCHORS[node.spelling](self._name[:start][-1:], char) << start
        if isinstance(node, _Repeat):
            return self._repeat(node, 1 << start)
        found = 0
        for branch in node.branches:
            positions = 1 << start
            for part in branch:
                positions = self.ends(part, positions)
            found |= positions
        return found

    def _repeat(self, node: _Repeat, positions: int) -> int:
        # Positions only advance, so more rounds than characters change nothing.
        enough = len(self._name) + 1
        for _ in range(min(node.least, enough)):
            positions, previous = self.ends(node.body, positions), positions
            if positions == previous:
                break
        found = positions
        for _ in range(enough if node.most is None else node.most - node.least):
            positions = self.ends(node.body, positions) & ~found
            if not positions:
                break
            found |= positions
        return found


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._text = pattern
        self._at = 0

    def choice(self, depth: int) -> _Choice:
        branches: list[list[_Node]] = [[]]
        while self._peek() and not (depth and self._peek() == ")"):
            if self._skip("|"):
                branches.append([])
            else:
                branches[-1].append(self._repeated(self._atom(depth)))
        return _Choice(tuple(map(tuple, branches)))

    def _peek(self, size: int = 1) -> str:
        return self._text[self._at : self._at + size]

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _take(self, problem: str) -> str:
        char = self._peek()
        if not char:
            raise ValueError(problem)
        self._at += 1
        return char

    def _atom(self, depth: int) -> _Node:
        char = self._take("it ends too early")
        if char == "(":
            if depth == _MAX_DEPTH:
                raise ValueError(f"groups nest deeper than {_MAX_DEPTH}")
            group = self.choice(depth + 1)
            self._take("a ( is not closed; write \\( for the character")
            return group
        if char in "*+?{":
            raise ValueError(f"{char} has nothing to repeat; any text is written .*")
        if char == "[":
            return self._bracket()
        if char == "\\":
            return self._escaped()
        if char == ".":
            return _OneOf((), negated=True, is_set=False)
        return _Anchor(char) if char in "^$" else _character(char)

    def _escaped(self) -> _Node:
        char = self._take("it ends in a backslash")
        if char in "123456789":
            raise ValueError("back references are not supported")
        if "\\" + char in _ANCHORS:
            return _Anchor("\\" + char)
        if char in "wWsS":
            return _OneOf(tuple((c, c) for c in _SHORTHANDS[char.lower()]), char.isupper())
        return _character(char)

    def _repeated(self, node: _Node) -> _Node:
        if isinstance(node, _Anchor):
            return node
        for _ in range(_MAX_REPEATS + 1):
            if self._skip("*"):
                node = _Repeat(node, 0, None)
            elif self._skip("+"):
                node = _Repeat(node, 1, None)
            elif self._skip("?"):
                node = _Repeat(node, 0, 1)
            elif self._skip("{"):
                node = _Repeat(node, *self._bound())
            else:
                return node
        raise ValueError(f"more than {_MAX_REPEATS} repeats follow each other")

    def _bound(self) -> tuple[int, int | None]:
        bound = _BOUND.match(self._text, self._at)
        if not bound or not (bound[1] or bound[2]):
            raise ValueError("a count is written {N}, {N,} or {N,M}")
        self._at = bound.end()
        least = int(bound[1] or 0)
        most = (int(bound[3]) if bound[3] else None) if bound[2] else least
        if least > _MAX_COUNT or (most is not None and not least <= most <= _MAX_COUNT):
            raise ValueError(f"counts must rise, and stay within {_MAX_COUNT}")
        return least, most

    def _bracket(self) -> _OneOf:
        negated = self._skip("^")
        ranges: list[tuple[str, str]] = []
        while not (ranges and self._skip("]")):
            if ranges and self._peek() == "-" and self._peek(2) not in ("-]", "-"):
                raise ValueError("a - that makes no range must come first or last in [...]")
            if self._skip("[:"):
                name = self._until(":]")
                if name not in _CLASSES:
                    raise ValueError(f"there is no class [:{name}:]")
                ranges.extend((char, char) for char in _CLASSES[name])
                continue
            may_start_range = self._peek(2) != "[="
            low = high = self._bracket_character()
            if may_start_range and self._peek(2) != "-]" and self._skip("-"):
                if self._peek(2) in ("[:", "[="):
                    raise ValueError("a class cannot end a range")
                high = self._bracket_character()
            if low > high:
                raise ValueError(
                    f"the range {low}-{high} runs backwards; letters count as capitals"
                )
            ranges.append((low, high))
        return _OneOf(tuple(ranges), negated)

    def _bracket_character(self) -> str:
        for mark in ".=":
            if self._skip("[" + mark):
                char = self._until(mark + "]")
                if len(char) != 1:
                    raise ValueError(f"[{mark}{char}{mark}] must hold one character")
                return _capital(char)
        return _capital(self._take("a [ is not closed; write \\[ for the character"))

    def _until(self, closing: str) -> str:
        end = self._text.find(closing, self._at)
        if end < 0:
            raise ValueError(f"{closing} is missing")
        text, self._at = self._text[self._at : end], end + len(closing)
        return text
