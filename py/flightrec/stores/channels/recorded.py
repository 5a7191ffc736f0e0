"""Channels in a history: named arguments, and RECORDER.N."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.scratch import Scratch
from flightrec.history.base import History
from flightrec.history.batches import Batch
from flightrec.history.patterns import matching_names, near_names
from flightrec.stores.channels.series import (
    Run,
    Series,
    names_matching,
    new_shelf,
    suggest_channels,
)

if TYPE_CHECKING:
    from flightrec.history.selection import Names, Selection

MOST_ARGUMENTS = 12


class Argument(NamedTuple):
    """An argument of a recorder's records, from 0."""

    recorder: str
    position: int
    #: Not asked for by itself, so it is left out if it holds no number.
    optional: bool = False


def named_arguments(names: Names) -> dict[str, Argument]:
    """By `recorder/name`."""
    return {
        f"{recorder}/{label}": Argument(recorder, position)
        for recorder, labels in names.items()
        for position, label in enumerate(labels[:MOST_ARGUMENTS])
        if label
    }


def find_arguments(history: History, names: Names, word: str) -> list[Argument]:
    """What a NAME stands for: channels, else RECORDER.N, else all of a recorder's numbers."""
    recorders = sorted({recorder.name for recorder in history.recorders})
    named = named_arguments({name: names[name] for name in recorders if name in names})
    numbered = re.fullmatch(r"(.+)\.(\d{1,9})", word, re.ASCII)
    # As a pattern, `net.1` would also match a channel `net_1`.
    if not numbered or numbered[1] not in recorders:
        channels = names_matching(word, list(named))
        if channels:
            return [named[channel] for channel in channels]
    chosen = _recorders_called(numbered[1], recorders) if numbered else []
    if numbered and chosen:
        if not 1 <= int(numbered[2]) <= MOST_ARGUMENTS:
            raise FlightrecError(f"'{word}': arguments are numbered from 1 to {MOST_ARGUMENTS}")
        return [Argument(name, int(numbered[2]) - 1) for name in chosen]
    chosen = _recorders_called(word, recorders)
    if chosen:
        return [Argument(name, n, True) for name in chosen for n in range(MOST_ARGUMENTS)]
    near = near_names(numbered[1], recorders) if numbered else []
    if numbered and near:
        hint = f"did you mean {near[0]}.{numbered[2]}?"
    elif named:
        hint = suggest_channels(word, list(named))
    else:
        hint = "write RECORDER.N for argument N, or give names with --names RECORDER=NAME,NAME"
    raise FlightrecError(f"no channel matches '{word}': {hint}")


def _recorders_called(pattern: str, recorders: Sequence[str]) -> list[str]:
    return [pattern] if pattern in recorders else sorted(matching_names(pattern, recorders))


def narrow(history: History, selection: Selection, arguments: Iterable[Argument]) -> None:
    """Restrict a selection to the recorders of these arguments, so that --tail counts samples."""
    wanted = {argument.recorder for argument in arguments}
    recorders = [recorder for recorder in history.recorders if recorder.name in wanted]
    selection.window = selection.window._replace(recorders=recorders)


def read_series(
    history: History,
    selection: Selection,
    arguments: Sequence[Argument],
    advance: Callable[[int], object] = int,
) -> dict[Argument, Series]:
    """The samples of each argument, in one pass; `advance` hears how many records were read."""
    shelf = new_shelf()
    series = {each: _empty_series(history, selection.names, each, shelf) for each in arguments}
    by_recorder: dict[str, list[Argument]] = {}
    for argument in series:
        by_recorder.setdefault(argument.recorder, []).append(argument)
    for batch in _batches(history, selection):
        for argument in by_recorder.get(batch.origin.name, ()):
            if argument.position < len(batch.args):
                series[argument].add(_run_of(batch, argument.position))
        advance(len(batch.orders))
    return {argument: found for argument, found in series.items() if found or not argument.optional}


def _empty_series(history: History, names: Names, argument: Argument, shelf: Scratch) -> Series:
    numbered = f"{argument.recorder}.{argument.position + 1}"
    about = next(r.description for r in history.recorders if r.name == argument.recorder)
    label = "".join(names.get(argument.recorder, ())[argument.position : argument.position + 1])
    if not label:
        return Series(numbered, about, shelf=shelf)
    shared = sum(label in labels for labels in names.values()) > 1
    description = f"{numbered}: {about}" if about else numbered
    return Series(f"{argument.recorder}/{label}" if shared else label, description, shelf=shelf)


def _batches(history: History, selection: Selection) -> Iterator[Batch]:
    if selection.is_whole_window:
        return history.batches(selection.window)
    return (batch for each in selection.rounds_on_one_clock(history) for batch in each.batches)


def _run_of(batch: Batch, position: int) -> Run:
    values: Sequence[Any] = batch.args[position]
    run = Run(batch.elapsed_ns, values, batch.orders, batch.suborders)
    conversion = batch.site.parsed.conversion_of(position)
    meaning = conversion.meaning if conversion else ""
    if meaning == "string":
        return Run((), ())
    if not set(map(type, values)) <= {int, float}:
        run = run.picked([i for i, value in enumerate(values) if isinstance(value, (int, float))])
        run = run._replace(values=[value + 0 for value in run.values])  # a Pointer becomes an int
    if conversion and run.values and isinstance(run.values[0], int):
        return run._replace(values=_with_sign(run.values, meaning, max(conversion.bits, 32)))
    return run


def _with_sign(values: Sequence[float], meaning: str, bits: int) -> Sequence[float]:
    """Integers with the sign that their conversion gives them: -1 under %u is the largest."""
    half, whole = 1 << bits - 1, 1 << bits
    if meaning == "unsigned" and min(values) < 0:
        return [value + whole if -half <= value < 0 else value for value in values]
    if meaning == "signed" and max(values) >= half:
        return [value - whole if half <= value < whole else value for value in values]
    return values
