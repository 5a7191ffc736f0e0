"""What Tab offers, for all front ends."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from flightrec.base.errors import FlightrecError
from flightrec.commands import table
from flightrec.commands.host import Host
from flightrec.commands.parser import accepted_flags, listed_flags, takes_source
from flightrec.commands.verb import Completes, Flag, Verb

_PROGRAMS_NAMES = (Completes.RECORDERS, Completes.RECORDERS_AND_TWEAKS)


def complete(host: Host, name: str, before: Sequence[str], word: str) -> list[str]:
    """The words that could stand for `word`, after the verb and the words `before`."""
    verb = table.load(name, host.name)
    flags = accepted_flags(verb)
    operands, open_flag = _scan(flags, before)
    if open_flag:
        return _values(host, open_flag, word)
    flag_name, equals, value = word.partition("=")
    if equals and flag_name in flags:
        return [f"{flag_name}={found}" for found in _values(host, flags[flag_name], value)]
    if word.startswith("--") or (word.startswith("-") and not verb.operands.free_text):
        names = [name for flag in listed_flags(verb) for name in flag.names]
        return _starting([*names, "--help"], word)
    if takes_source(verb, host.name) and not operands:
        return _files(word)
    return _operands(host, verb, word)


def source_among(name: str, words: Sequence[str]) -> str | None:
    """The SOURCE of an unfinished shell command."""
    verb = table.load(name, "shell")
    operands, _ = _scan(accepted_flags(verb), words)
    return operands[0] if operands and takes_source(verb, "shell") else None


def _scan(flags: dict[str, Flag], words: Sequence[str]) -> tuple[list[str], Flag | None]:
    """The operands so far, and the flag that still waits for its value."""
    operands = []
    open_flag = None
    for word in words:
        if open_flag:
            open_flag = None
        elif word in flags:
            open_flag = flags[word] if flags[word].metavar else None
        elif not word.startswith("--"):
            operands.append(word)
    return operands, open_flag


def _values(host: Host, flag: Flag, word: str) -> list[str]:
    return _starting(flag.choices, word) if flag.choices else _of_kind(host, flag.completes, word)


def _operands(host: Host, verb: Verb, word: str) -> list[str]:
    kind = verb.operands.completes
    if kind not in _PROGRAMS_NAMES:
        return _of_kind(host, kind, word)
    # A name may follow an operator of a pattern or specification, as in `MAIN:/Noi`.
    cut = max(map(word.rfind, "|(:/-+")) + 1
    return _of_kind(host, kind, word) or [
        word[:cut] + name for name in _of_kind(host, kind, word[cut:])
    ]


def _of_kind(host: Host, kind: Completes, word: str) -> list[str]:
    if kind is Completes.FILES:
        return _files(word)
    if kind is Completes.ZONES:
        from zoneinfo import available_timezones

        return _starting(available_timezones(), word)
    if kind is Completes.VERBS:
        return _starting(table.names(), word)
    if kind in _PROGRAMS_NAMES:
        return _starting(_names(host, tweaks=kind is Completes.RECORDERS_AND_TWEAKS), word)
    return []


def _names(host: Host, *, tweaks: bool) -> list[str]:
    try:
        history = host.history()
    except (FlightrecError, OSError):
        return []
    names = [each.name for each in history.recorders]
    if tweaks:
        names += [each.name for each in history.tweaks]
    return [name for name in names if name.isprintable()]


def _files(word: str) -> list[str]:
    directory, start = os.path.split(word)
    try:
        with os.scandir(os.path.expanduser(directory) or ".") as found:
            names = [entry.name + "/" * entry.is_dir() for entry in found]
    except OSError:
        return []
    shown = (name for name in names if start or not name.startswith("."))
    return [os.path.join(directory, name) for name in _starting(shown, start)]


def _starting(candidates: Iterable[str], word: str) -> list[str]:
    return sorted({candidate for candidate in candidates if candidate.startswith(word)})
