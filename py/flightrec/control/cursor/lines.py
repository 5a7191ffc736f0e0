"""What a pasted line says about its record, apart from a timestamp."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from flightrec.base.escaping import escape, without_colours
from flightrec.history.model import Key, Record
from flightrec.history.numbers import NUMBER, key_of, parse_key

# Our own line, under any display tweaks.
_OURS = re.compile(
    rf"\[(?=\d)(?:{NUMBER}(?=[ \]]) ?)??"
    r"(?P<clock>(?:[\d-]{10}T)?\d\d:\d\d:\d\d[-+:.\dZ]* ?)?"
    r"(?P<elapsed>(?:(?<= )\d+(?:\.\d+)?|\d+\.\d+))?\]"
    r" +(?:\{[^}]*\} +)?(?:\(\d+\) *)?(?P<recorder>[^\s:]+):(?: |$)(?P<message>.*)",
    re.ASCII,
)
_LABELLED = re.compile(
    rf"""(?<![a-z\d_.-])(?P<ours>(?:fr|flightrec)[_.-])?order["']?(?: *= *|: *)["']?"""
    rf"{NUMBER}(?![\w])",
    re.ASCII | re.IGNORECASE,
)
_PROCESS_LABEL = re.compile(r"\S+ +\S*\.(\d{1,9}) +", re.ASCII)  # HOST PROGRAM.PID, from `merge`
_CSV = re.compile(r"(\d+),(?:\d{4}-\d\d-\d\dT[\d:.]+Z)?,-?[\d.]+,[^,]*,(\d+),")


class Line(NamedTuple):
    """A pasted line. Only one of ours has a recorder and a message of its own."""

    text: str
    key: Key | None = None
    elapsed: str | None = None
    recorder: str | None = None
    message: str | None = None
    pid: int | None = None
    #: The text that gave `key`.
    read: str = ""
    #: Other programs write such a number too: a shop's `order=42`, or a pid in brackets.
    doubtful: bool = False

    @property
    def is_number(self) -> bool:
        return parse_key(self.text) is not None

    def contradicts(self, record: Record) -> bool:
        """Whether it is a line of ours, but not that record's. It may have been cut short."""
        if self.recorder is None or self.message is None:
            return False
        wanted = _squeezed(self.message)
        spellings = (_squeezed(record.message), _squeezed(escape(record.message)))
        return self.recorder != record.recorder or not any(s.startswith(wanted) for s in spellings)


def read_line(text: str, recorders: Collection[str] = ()) -> Line:
    """`recorders` are the names that tell `[41] net: ...` from some program's `[pid] word: ...`."""
    text = without_colours(text).strip().lstrip("\ufeff")
    if (key := parse_key(text)) is not None:
        return Line(text, key)
    if text.startswith("{") and (line := _json_line(text)):
        return line
    if row := _CSV.match(text):
        return Line(text, (int(row[1]), int(row[2])), read=row[1])
    for match in _OURS.finditer(text):
        if _is_ours(match, recorders):
            key = key_of(match) if match["order"] else None
            label = _PROCESS_LABEL.fullmatch(text, 0, match.start())
            pid = int(label[1]) if label else None
            line = Line(text, key, match["elapsed"], match["recorder"], match["message"], pid)
            read = match[0].partition("]")[0] + "]"
            is_sure = match["elapsed"] or match["clock"] or label or not match.start()
            return line._replace(read=read, doubtful=not is_sure)
    labelled = max(_LABELLED.finditer(text), key=lambda each: bool(each["ours"]), default=None)
    if labelled is None:
        return Line(text)
    is_sure = labelled["ours"] or labelled[0] == text
    return Line(text, key_of(labelled), read=labelled[0].replace('"', ""), doubtful=not is_sure)


def _is_ours(match: re.Match[str], recorders: Collection[str]) -> bool:
    if match["order"] and match["elapsed"] and "." in match["elapsed"]:
        return True
    after_word = match.start() > 0 and match.string[match.start() - 1].isalnum()
    return not after_word and (match["recorder"] in recorders or not recorders)


def _json_line(text: str) -> Line | None:
    try:
        fields = json.loads(text)
        key = fields["order"], fields["suborder"]
        line = Line(text, key, None, fields["recorder"], fields["message"], fields.get("pid"))
    except (ValueError, KeyError, RecursionError):
        return None
    well_typed = list(map(type, (*key, line.recorder, line.message))) == [int, int, str, str]
    return line._replace(read=f"order: {key[0]}") if well_typed and min(key) >= 0 else None


def _squeezed(text: str) -> str:
    """Without what a debugger's splitting into words may have changed."""
    return re.sub(r"""[\s'"]+""", "", text)
