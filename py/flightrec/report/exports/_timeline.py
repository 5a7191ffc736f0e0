"""What a selection gives an export: its records, and what the rings no longer tell of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from flightrec.history.base import History, Window
from flightrec.history.model import Record
from flightrec.history.selection import Selection
from flightrec.report.analysis.lock_tables import lock_tables
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.operations import belongs_to_thread_tracer, overwritten_uses
from flightrec.report.analysis.spans import records_with_ends
from flightrec.report.analysis.state_changes import state_changes
from flightrec.report.exports import Timeline


def timeline_of(history: History, selection: Selection, names: AddressNames) -> Timeline:
    records, oldest = records_with_ends(selection, history), _after_lost_locks(history, selection)
    if len(oldest) == 1 and not history.merged and selection.tail is None:
        records = chain(_inserted(_lasting_uses(history, selection, *oldest), records), records)
    return Timeline(
        history.on_one_clock(records),
        names,
        selection.names,
        merged=len({each.process.identity for each in history.recorders}) > 1,
        locks_known_from={record.origin.process: record.order for record in oldest},
        states=state_changes(history, selection),
    )


def _after_lost_locks(history: History, selection: Selection) -> list[Record]:
    """The oldest lock record of each process that has overwritten some."""
    chosen = selection.window.recorders or history.recorders
    rings = [each for each in chosen if each.name == "locks" and belongs_to_thread_tracer(each)]
    wrapped = (each for each in rings if history.tally(each).overwritten > 0)
    return list(filter(None, (history.oldest(Window([each])) for each in wrapped)))


def _lasting_uses(history: History, selection: Selection, oldest: Record) -> list[Record]:
    """The holds and waits that still last, where the ring has lost their records."""
    uses = overwritten_uses(lock_tables(history), oldest.origin, oldest.order)
    return list(filter(selection.window.holds, selection.filtered(uses, history)))


def _inserted(few: list[Record], many: Iterator[Record]) -> Iterator[Record]:
    """Both in order, until `few` are used up; the rest stays in `many`."""
    few = few[::-1]
    while few and (record := next(many, None)):
        while few and few[-1].key < record.key:
            yield few.pop()
        yield record
    yield from reversed(few)
