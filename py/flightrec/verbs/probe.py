"""Add a record statement at a function or source line, without rebuilding.

Each time the program passes LOCATION, the debugger evaluates the expressions, without calling into
the program, and lets it go on. The records go to the recorder `probe` and are numbered N.k, so the
program's own numbers stay as they were. Quote an expression that has spaces. Without operands, the
probes are listed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.escaping import escape
from flightrec.base.phrases import counted
from flightrec.base.printf import parse_format
from flightrec.commands.host import Host
from flightrec.commands.verb import Flag, Operands, Verb, Where
from flightrec.control.execution.expressions import assigns
from flightrec.control.execution.probes import Probe, Probes, probes_of
from flightrec.control.execution.service import Execution, State

_MOST_EXPRESSIONS = 12


def run(host: Host, arguments: SimpleNamespace) -> None:
    probes = probes_of(host)
    if arguments.delete:
        _delete(host, probes, arguments.operands)
    elif arguments.operands:
        probe = _described(arguments.operands, arguments.recorder)
        if host.service(Execution).state() is State.CORE:
            raise FlightrecError("a core cannot run: load the program alone to probe it")
        probes.add(probe, pending=arguments.pending)
        host.write(_line(probe))
    else:
        host.write("".join(map(_line, probes.active.values())) or "No probes.\n")


def _described(operands: Sequence[str], recorder: str) -> Probe:
    if len(operands) < 2:
        raise UsageError("a probe needs a location and a format, as in: parse 'got %d' count")
    location, text, *rest = operands
    text = text.removesuffix("\\n")
    expressions = [expression for word in rest if (expression := word.strip(", "))]
    wanted = parse_format(text, 8, "").argument_count
    if len(expressions) != wanted:
        raise UsageError(
            f"the format takes {counted(wanted, 'value')}, not {len(expressions)}:"
            " quote the format, and each expression that has spaces"
        )
    if wanted > _MOST_EXPRESSIONS:
        raise UsageError(f"a record takes at most {_MOST_EXPRESSIONS} values")
    for expression in expressions:
        if assigns(expression):
            raise UsageError(f"'{expression}' would change the program: a probe only reads")
    if not re.fullmatch(r"[A-Za-z_]\w*", recorder):
        raise UsageError(f"'{recorder}' is no name for a recorder: use letters, digits and _")
    return Probe(0, location, text, expressions, recorder)


def _delete(host: Host, probes: Probes, words: Sequence[str]) -> None:
    by_word = {
        word: [n for n, p in probes.active.items() if word in (str(n), p.location)]
        for word in words
    }
    for word, numbers in by_word.items():
        if not numbers:
            raise FlightrecError(f"there is no probe '{word}': `{host.spell('probe')}` lists them")
    doomed = {n for numbers in by_word.values() for n in numbers} if words else set(probes.active)
    for number in doomed:
        probes.delete(number)
    host.write(f"Deleted {counted(len(doomed), 'probe')}; the records stay.\n")


def _line(probe: Probe) -> str:
    places = ", ".join(probe.places) or f"{probe.location} (pending)"
    statement = ", ".join([probe.recorder, f'"{probe.format}"', *probe.expressions])
    hits = f", {counted(probe.hits, 'hit')}" if probe.hits else ""
    return escape(f"Probe {probe.number} at {places}: record({statement}){hits}") + "\n"


VERB = Verb(
    run,
    Operands("[LOCATION 'FORMAT' EXPR...]", 0, None),
    (
        Flag(("--recorder",), "record under this name, not `probe`", "NAME", default="probe"),
        Flag(("--pending",), "accept a location in a library that is not loaded yet"),
        Flag(("--delete",), "remove the probes with these numbers or locations, or all"),
    ),
    examples=(
        ("parse 'got %s, %d bytes' request->name size", "at the start of a function"),
        ("queue.c:88 'depth %d' 'tail - head' --recorder depth", "at a line; plot it as depth.1"),
        ("--delete 1", "remove the first probe"),
    ),
    where=Where.DEBUGGERS,
)
