"""What the JSON and CSV forms of a batch share: its fields as columns of text."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from json.encoder import encode_basestring_ascii
from typing import Union

from flightrec.base.times.units import SECOND
from flightrec.base.values import Kind, Pointer, Text, Value
from flightrec.history.batches import Batch, Column, is_constant
from flightrec.report.output.json_lines import plain_value, rfc3339, valid_text, whole_second
from flightrec.report.output.text import seconds

#: A part of each record's line: the same text for all, or one for each.
Piece = Union[str, list[str]]

_INTEGERS = (Kind.INT32, Kind.UINT32, Kind.INT64, Kind.UINT64)


def lines_of(pieces: Iterable[Piece]) -> Iterator[str]:
    """At least one piece must be a column."""
    columns: list[Iterable[str]] = []
    text = ""
    for piece in pieces:
        if isinstance(piece, str):
            text += piece
        else:
            columns += (repeat(text), piece) if text else (piece,)
            text = ""
    return map("".join, zip(*columns, repeat(text)))


def orders(batch: Batch) -> list[str]:
    return list(map(repr, batch.orders))


def numbers(column: Column, absent: str) -> Piece:
    if is_constant(column):
        return absent if column[0] is None else str(column[0])
    texts = {each: absent if each is None else str(each) for each in set(column)}
    return list(map(texts.__getitem__, column))


def pids(batch: Batch) -> Column:
    process = batch.origin.process
    if not process.ancestors or min(batch.orders) >= process.ancestors[0].fork_order:
        return [process.pid]
    return list(map(process.pid_at, batch.orders, batch.column("thread")))


def elapsed(batch: Batch) -> list[Piece]:
    """Seconds, with nine decimals."""
    return _within_a_second(batch.elapsed_ns, str) or [[seconds(t, 9) for t in batch.elapsed_ns]]


def moments(batch: Batch, quote: str, absent: str) -> list[Piece]:
    """Wall-clock times in the form of RFC 3339."""
    times = batch.column("time_ns")
    if not all(times):
        return [[absent if t is None else f"{quote}{rfc3339(t)}{quote}" for t in times]]
    if pieces := _within_a_second(times, whole_second):
        return [quote, *pieces, "Z" + quote]
    return [quote, list(map(rfc3339, times)), quote]


def _within_a_second(times_ns: Column, spell: Callable[[int], str]) -> list[Piece] | None:
    ordered = sorted(times_ns)  # sooner than min and max, as they mostly rise
    second, least = divmod(ordered[0], SECOND)
    start = second * SECOND
    most = ordered[-1] - start
    if second < 0 or most >= SECOND:
        return None
    digits = len(str(most))
    fractions = [f"{each - start}" for each in times_ns]
    if len(str(least)) < digits:
        fractions = list(map(str.zfill, fractions, repeat(digits)))
    return [f"{spell(second)}.{'0' * (9 - digits)}", fractions]


def arguments(batch: Batch, names: Mapping[str, Sequence[str]]) -> tuple[list[Piece], list[Piece]]:
    """`fields` and `args`, as JSON."""
    kinds = batch.kinds or repeat(Kind.WORD)
    columns = [_encoded_column(column, kind) for column, kind in zip(batch.args, kinds)]
    labels = names.get(batch.origin.name, batch.origin.argument_names)
    fields: list[Piece] = []
    args: list[Piece] = []
    for label, column in zip(labels, columns):
        if label:
            fields += ", ", json.dumps(valid_text(label)) + ": ", column
    for column in columns:
        args += ", ", column
    return ["{", *fields[1:], "}"], ["[", *args[1:], "]"]


def _encoded_column(column: Column, kind: Kind) -> list[str]:
    types = {int} if kind in _INTEGERS else set(map(type, column))
    if types == {int} or (types == {float} and sum(column) * 0 == 0):  # so all are finite
        return list(map(repr, column))
    if types == {Text}:
        return strings(column)
    if types == {Pointer}:
        return list(map('"%#x"'.__mod__, column))
    return list(map(_encoded, column))


def strings(texts: Sequence[str]) -> list[str]:
    """As JSON."""
    return list(map(encode_basestring_ascii, valid_texts(texts)))


def valid_texts(texts: Sequence[str]) -> Sequence[str]:
    return texts if "".join(texts).isascii() else list(map(valid_text, texts))


def _encoded(value: Value) -> str:
    plain = plain_value(value)
    if isinstance(plain, str):
        return encode_basestring_ascii(plain)
    return "null" if plain is None else repr(plain)
