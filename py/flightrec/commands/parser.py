"""Turns words into a verb's arguments.

argparse cannot do it: `-MAIN` and `-20ms` are operands here, and `--since -20ms` is a value.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from flightrec.base.errors import UsageError
from flightrec.commands.verb import Completes, Flag, Verb, Where


def _log_zone(text: str) -> str:
    from flightrec.base.times.zones import zone_named

    zone_named(text.rpartition("=")[2])
    return text


def _log_date(text: str) -> str:
    from flightrec.stores.logs.dating import first_day

    first_day(text.rpartition("=")[2])
    return text


TIMEZONE_FLAG = Flag(
    ("--timezone",),
    "read and show times in this zone (else FLIGHTREC_TIMEZONE, else UTC)",
    "ZONE",
    completes=Completes.ZONES,
)
SOURCE_FLAGS = (
    Flag(("--exe",), "the program's binary, if it moved", "FILE", completes=Completes.FILES),
    Flag(("--sysroot",), "where the target's files are", "DIR", completes=Completes.FILES),
    Flag(
        ("--log-zone",),
        "the zone of a text log whose times have none (else as --timezone); may be repeated",
        "[FILE=]ZONE",
        _log_zone,
        repeats=True,
        completes=Completes.ZONES,
    ),
    Flag(
        ("--log-date",),
        "the year or date of a text log's first line, if it does not say; may be repeated",
        "[FILE=]DATE",
        _log_date,
        repeats=True,
    ),
)
_NO_PAGER_FLAG = Flag(("--no-pager",), "print long output without a pager")
_BASE64_FLAG = Flag(("--base64",), "an operand, encoded so that nothing interprets it", "TEXT")


class HelpWanted(Exception):
    """The words ask for help, not for work."""


def takes_source(verb: Verb, front_end: str) -> bool:
    return front_end == "shell" and verb.where in (Where.EVERYWHERE, Where.SHELL_WITH_SOURCE)


def listed_flags(verb: Verb) -> list[Flag]:
    """A verb's own flags, then the common ones that mean something to it."""
    common: list[Flag] = []
    if verb.operands.free_text:
        common.append(_BASE64_FLAG)
    if verb.where is not Where.SHELL:
        common.append(TIMEZONE_FLAG)
    if verb.where in (Where.EVERYWHERE, Where.SHELL_WITH_SOURCE):
        common.extend(SOURCE_FLAGS)
    own = {name for flag in verb.flags for name in flag.names}
    return [*verb.flags, *(flag for flag in common if flag.names[0] not in own)]


def accepted_flags(verb: Verb) -> dict[str, Flag]:
    """Every flag that a verb takes, by each of its names."""
    unlisted = () if verb.operands.passed_on else (TIMEZONE_FLAG, _BASE64_FLAG, _NO_PAGER_FLAG)
    return {name: flag for flag in (*unlisted, *listed_flags(verb)) for name in flag.names}


def parse(verb: Verb, words: Sequence[str], *, with_source: bool = False) -> SimpleNamespace:
    """The flags' values by name, with `operands`, `source`, and the `words` as they were given."""
    arguments = _Parser(verb, with_source).parse(iter(words))
    arguments.words = list(words)
    return arguments


class _Parser:
    def __init__(self, verb: Verb, with_source: bool) -> None:
        self._shape = verb.operands
        self._flags = accepted_flags(verb)
        self._source_due = with_source
        self._operands: list[str] = []
        self._values: dict[str, Any] = dict.fromkeys(("source", "timezone", "exe", "sysroot"))
        for flag in self._flags.values():
            self._values[_attribute(flag)] = _initial_value(flag)

    def parse(self, words: Iterator[str]) -> SimpleNamespace:
        for word in words:
            if self._take_flag(word, words):
                continue
            if self._asks_for_help(word):
                raise HelpWanted
            if word == "--" and not (self._shape.free_text and self._operands):
                self._take_operands(*words)
            elif self._shape.passed_on and not self._source_due:
                if self._shape.least and _looks_like_flag(word):  # a program is due
                    raise self._unknown_flag(word)
                self._take_operands(word, *words)
            elif _looks_like_flag(word) and (self._source_due or not self._shape.free_text):
                raise self._unknown_flag(word)
            else:
                self._take_operands(word)
        return SimpleNamespace(**self._values, operands=self._checked_operands())

    def _asks_for_help(self, word: str) -> bool:
        # As free text, -h switches off a recorder called h.
        return word == "--help" or (
            word == "-h" and (self._source_due or not self._shape.free_text)
        )

    def _take_flag(self, word: str, rest: Iterator[str]) -> bool:
        name, attached = self._split_flag(word)
        flag = self._flags.get(name)
        if flag is None:
            return False
        if flag.metavar is None:
            if attached is not None:
                raise UsageError(f"{name} takes no value")
            self._values[_attribute(flag)] = True
            return True
        text = next(rest, None) if attached is None else attached
        if text is None:
            raise UsageError(f"{name} needs a value: {name} {value_name(flag)}")
        if flag is _BASE64_FLAG:
            self._operands.append(_decode_base64(text))
        elif flag.repeats:
            self._values[_attribute(flag)].append(_convert(name, flag, text))
        else:
            self._values[_attribute(flag)] = _convert(name, flag, text)
        return True

    def _split_flag(self, word: str) -> tuple[str, str | None]:
        if word.startswith("--") and "=" in word:
            name, _, value = word.partition("=")
            return name, value
        # As in -j4. Free text keeps its words: `trace -other` names a recorder.
        short = None if self._shape.free_text else self._flags.get(word[:2])
        if short and short.metavar and word[2:3].isdecimal():
            return word[:2], word[2:]
        return word, None

    def _take_operands(self, *words: str) -> None:
        for word in words:
            if self._source_due:
                self._values["source"], self._source_due = word, False
            else:
                self._operands.append(word)

    def _unknown_flag(self, word: str) -> UsageError:
        from difflib import get_close_matches

        name = word.partition("=")[0]
        near = [flag for flag in self._flags if len(name) > 2 and flag.startswith(name)]
        near = near or get_close_matches(name, self._flags, 2, 0.75)
        return UsageError(
            f"unknown flag {name}" + (f" (did you mean {' or '.join(near)}?)" if near else "")
        )

    def _checked_operands(self) -> list[str]:
        shape, operands = self._shape, self._operands
        if self._source_due:
            raise UsageError("SOURCE is missing: name a core, snapshot, ring file or process id")
        if shape.free_text and operands:
            return [" ".join(operands)]
        if len(operands) < shape.least:
            raise UsageError(f"too few operands: expected {shape.usage}")
        if shape.most is not None and len(operands) > shape.most and not shape.passed_on:
            raise UsageError(f"unexpected operand '{operands[shape.most]}'")
        return operands


def value_name(flag: Flag) -> str:
    return "|".join(flag.choices) or flag.metavar or ""


def is_given(flag: Flag, arguments: SimpleNamespace) -> bool:
    return bool(getattr(arguments, _attribute(flag)) != _initial_value(flag))


def _attribute(flag: Flag) -> str:
    return flag.names[-1].lstrip("-").replace("-", "_")


def _initial_value(flag: Flag) -> Any:
    if flag.metavar is None:
        return False
    return list(flag.default or ()) if flag.repeats else flag.default


def _looks_like_flag(word: str) -> bool:
    return len(word) > 1 and word[0] == "-" and not word[1].isdigit()


def _convert(name: str, flag: Flag, text: str) -> Any:
    if flag.choices and text not in flag.choices:
        raise UsageError(f"{name} takes {value_name(flag)}, not '{text}'")
    try:
        return flag.convert(text)
    except ValueError as error:
        reason = f"'{text}' is not a number" if flag.convert in (int, float) else str(error)
        raise UsageError(f"{name}: {reason}") from None


def _decode_base64(text: str) -> str:
    from base64 import b64decode

    try:
        data = b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise UsageError("--base64: the text is not base64") from None
    return data.decode("utf-8", "surrogateescape")
