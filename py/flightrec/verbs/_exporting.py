"""What `export` and `merge` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flightrec.commands.host import Host
from flightrec.commands.printing import output_path
from flightrec.commands.selecting import around_thread_states
from flightrec.report.exports import write_export

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.selection import Selection


def export(
    host: Host, history: History, selection: Selection, format_name: str, path: str, **fields: Any
) -> None:
    """`fields` replace those of the timeline."""
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.exports._timeline import timeline_of

    if format_name == "parquet":  # a directory, and with the kernel's events as they are
        from flightrec.report.exports.parquet import write_dataset

        write_dataset(path, selection.records(history), selection.names)
        return
    with AddressNames(host.exe, host.sysroot) as names:
        timeline = timeline_of(history, around_thread_states(history, selection), names)
        with output_path(host, binary_output(path)) as temporary:
            write_export(format_name, temporary, timeline._replace(**fields))
        for note in names.notes():
            host.note(note)


def binary_output(path: str) -> str:
    return "/dev/stdout" if path == "-" else path
