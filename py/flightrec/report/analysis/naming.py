"""Remembered names for the addresses in records, which may come from several processes."""

from __future__ import annotations

from collections.abc import Iterator

from flightrec.history.model import Process, Record
from flightrec.history.spans import function_of
from flightrec.report.symbols import Location, Symbolizer
from flightrec.report.symbols.lock_names import LockNames
from flightrec.target import Memory


class AddressNames:
    """Each takes the record that holds the address. `memory` helps to name locks on the heap."""

    def __init__(
        self, exe: str | None = None, sysroot: str | None = None, memory: Memory | None = None
    ) -> None:
        self._memory = memory
        self._locks: dict[Process, LockNames] = {}
        self._places = exe, sysroot
        self._symbolizers: dict[Process, Symbolizer] = {}
        self._functions: dict[object, str] = {}

    def symbolizer(self, process: Process) -> Symbolizer:
        if process not in self._symbolizers:
            self._symbolizers[process] = Symbolizer(process, *self._places)
        return self._symbolizers[process]

    def function(self, record: Record, address: int) -> str:
        return self.function_at(record.origin.process, address, record.order)

    def called_function(self, record: Record) -> str | None:
        """The function that a record of the function tracer enters or leaves."""
        address = function_of(record)
        return None if address is None else self.function(record, address)

    def message(self, record: Record) -> str:
        """With the function's name for its address, in a record of the function tracer."""
        function = self.called_function(record)
        return f"{record.site.format.partition(' ')[0]} {function}" if function else record.message

    def function_at(self, process: Process, address: int, order: int) -> str:
        name = self._functions.get((process, address))
        if name is None:
            symbols = self.symbolizer(process)
            name = symbols.function_name(address, order)
            if symbols.is_timeless(address):
                self._functions[process, address] = name
        return name

    def locks(self, process: Process) -> LockNames:
        if process not in self._locks:
            self._locks[process] = LockNames(self.symbolizer(process), process, self._memory)
        return self._locks[process]

    def variable(self, record: Record, address: int) -> str:
        return self.locks(record.origin.process).static(address, record.order) or hex(address)

    def place(self, record: Record, address: int) -> Location:
        return self.symbolizer(record.origin.process).describe(address, record.order).own_frame

    def caller(self, record: Record, address: int) -> str:
        return str(self.place(record, address))

    def notes(self) -> Iterator[str]:
        for symbols in self._symbolizers.values():
            yield from symbols.notes
        yield from {each.note for each in self._locks.values() if each.note}

    def __enter__(self) -> AddressNames:
        return self

    def __exit__(self, *_: object) -> None:
        for symbols in self._symbolizers.values():
            symbols.close()
