"""Plot recorded numbers against time, in the terminal or as an image.

A NAME is a channel, as `trace 'SpeedTest=iter,duration'` or --names gives it, or a pattern for
several; RECORDER/NAME, where two recorders use one name; RECORDER.N, for argument N from 1; or a
recorder, for all its numbers. The extremes come with their order numbers, for `goto`. In the
shell, SOURCE may also be a channel file.
"""

from __future__ import annotations

import os
import re
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.host import Host
from flightrec.commands.parser import is_given
from flightrec.commands.progress import Progress
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Record
    from flightrec.history.selection import Selection
    from flightrec.report.plotting.digest import Cursor
    from flightrec.stores.channels.series import Series

_WIDEST = 1000
_CURSOR_FLAG = Flag(("--cursor",), "mark this record instead of the cursor's", "ORDER")


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.stores.channels.file import is_channel_file
    from flightrec.stores.channels.recorded import find_arguments, narrow, read_series

    if arguments.output is not None:
        _image_kind(arguments.output)
    if arguments.source and is_channel_file(arguments.source):
        _show(host, arguments, _series_in_file(arguments), None)
        return
    history = host.history()
    selection = selection_from(host, history, arguments)
    wanted = [
        a for word in arguments.operands for a in find_arguments(history, selection.names, word)
    ]
    narrow(history, selection, wanted)
    cursor = _cursor(host, history, arguments.cursor)
    if arguments.output is not None and host.name != "shell":
        _hand_off(host, history, selection, cursor, arguments)
        return
    with Progress(host, "reading") as progress:
        series = list(read_series(history, selection, wanted, progress.advance).values())
    if not series:
        host.note(f"no numbers to plot in the selected records of {' '.join(arguments.operands)}")
        return
    _show(host, arguments, series, cursor)


def _series_in_file(arguments: SimpleNamespace) -> list[Series]:
    from flightrec.stores.channels.series import series_in_file

    for flag in (*SELECTING_FLAGS, _CURSOR_FLAG):
        if is_given(flag, arguments) and flag.names != ("--tail",):
            raise UsageError(f"{flag.names[0]} needs records, and a channel file has only samples")
    return series_in_file(arguments.source, arguments.operands, arguments.tail)


def _cursor(host: Host, history: History, given: str | None) -> Cursor | None:
    from flightrec.history.numbers import parse_key, record_at, record_under
    from flightrec.report.plotting.digest import Cursor

    if given is None:
        record = record_under(history, host.session.cursor) if history.newest() else None
        return _cursor_at(history, record) if record else None
    order, at, nanoseconds = given.partition("@")
    key = parse_key(order)
    if key is None or (at and not re.fullmatch(r"-?[0-9]{1,19}", nanoseconds)):
        raise UsageError(f"--cursor: '{given}' is not an order number")
    if at:
        return Cursor(key, int(nanoseconds))
    record = record_at(history, key)
    if record is None:
        raise FlightrecError(f"--cursor: there is no record {order}: `dump` shows those that are")
    return _cursor_at(history, record)


def _cursor_at(history: History, record: Record) -> Cursor:
    from flightrec.report.plotting.digest import Cursor

    (shifted,) = history.on_one_clock([record])
    return Cursor((record.order, record.suborder), shifted.elapsed_ns, history.merged)


def _hand_off(
    host: Host,
    history: History,
    selection: Selection,
    cursor: Cursor | None,
    arguments: SimpleNamespace,
) -> None:
    from flightrec.commands.handoff import run_installed
    from flightrec.history.numbers import spell_key

    words = ["-o", arguments.output]
    # The cursor's own record may not be among those that are handed over.
    words += ["--cursor", f"{spell_key(cursor.key)}@{cursor.time}"] if cursor else []
    words += ["--", *arguments.operands]
    run_installed(host, history, "plot", words, selection.records(history), selection.names)


def _show(
    host: Host, arguments: SimpleNamespace, series: list[Series], cursor: Cursor | None
) -> None:
    if arguments.output is not None:
        from flightrec.commands.printing import output_path
        from flightrec.report.plotting.image import write_image

        with output_path(host, arguments.output) as temporary:
            write_image(temporary, _image_kind(arguments.output), series, cursor)
        return
    from flightrec.report.plotting.terminal import ASCII, BRAILLE, Style, draw

    plain = arguments.ascii or not host.unicode or os.environ.get("TERM") == "linux"
    style = Style(
        width=arguments.width or (min(host.columns, _WIDEST) if host.terminal else 80),
        height=arguments.height or (13 if len(series) == 1 else 9),
        glyphs=ASCII if plain else BRAILLE,
        colour=host.colour,
    )
    host.write(draw(series, cursor, style))


def _image_kind(path: str) -> str:
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in ("png", "svg"):
        raise UsageError(f"-o writes an image: end '{path}' in .png or .svg")
    return kind


def _size(text: str, least: int) -> int:
    if not (text.isdecimal() and len(text) < 9 and least <= int(text) <= _WIDEST):
        raise ValueError(f"'{text}' is not a number from {least} to {_WIDEST}")
    return int(text)


VERB = Verb(
    run,
    Operands("NAME...", 1, None, Completes.RECORDERS),
    (
        *SELECTING_FLAGS,
        Flag(("-o", "--output"), "write a .png or .svg image", "FILE", completes=Completes.FILES),
        Flag(("--width",), "columns of text", "N", lambda text: _size(text, 30)),
        Flag(("--height",), "most rows for each graph", "N", lambda text: _size(text, 3)),
        Flag(("--ascii",), "draw without braille, as outside a UTF-8 locale"),
        _CURSOR_FLAG,
    ),
    examples=(
        ("SpeedTest.2", "the second argument of a recorder"),
        ("iter duration --names SpeedTest=iter,duration", "two named arguments, stacked"),
        ("SpeedTest --tail 1000", "every number in the last 1000 records"),
        ("SpeedTest.2 -o speed.png", "an image"),
    ),
)
