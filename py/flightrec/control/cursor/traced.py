"""A tracer's record has its statement in the tracer. The user wants the program's own line."""

from __future__ import annotations

from dataclasses import replace

from flightrec.commands.host import Host
from flightrec.history.model import Record
from flightrec.history.spans import function_of
from flightrec.report.analysis.operations import traced_caller


def at_its_source(host: Host, record: Record) -> Record:
    """A tracer's record with the place of the traced call or function, where that is known."""
    caller, function = traced_caller(record), function_of(record)
    address = caller or function
    if address is None:
        return record
    from flightrec.report.symbols import Symbolizer

    with Symbolizer(record.origin.process, host.exe, host.sysroot) as symbols:
        describe = symbols.describe if caller else symbols.describe_entry
        own = describe(address, record.order).own_frame
    file = own.file or own.module
    return record._replace(site=replace(record.site, file=file, line=own.line, function=own.name))
