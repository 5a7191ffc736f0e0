"""The executable and libraries of a process, and the files that provably are those."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import ModuleFields, Region, elf
from flightrec.target.elf.symbols import SymbolTable
from flightrec.target.files import PlainFile

DELETED = " (deleted)"


class Loaded(NamedTuple):
    """A module in an address space; the first fields of `history.model.Module`."""

    path: str
    start: int
    end: int
    bias: int
    build_id: str | None


def loaded_modules(read: elf.Reader, regions: Iterable[Region]) -> list[Loaded]:
    """The modules whose ELF headers are in memory, by rising address."""
    modules: list[Loaded] = []
    for region in regions:
        if region.file_offset or (modules and region.start < modules[-1].end):
            continue
        if module := elf.read_module(read, region.start):
            path = region.path.removesuffix(DELETED)
            modules.append(Loaded(path, region.start, module.end, module.bias, module.build_id()))
    return modules


class Binary:
    """An executable or shared object on disk."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.file = PlainFile(path)
        module = elf.read_module(self.file.read)
        if module is None:
            raise FlightrecError(f"{path} is not an ELF executable or shared library")
        self.elf = module
        self.build_id = module.build_id()

    def address_of(self, name: str) -> int | None:
        found = (table.address_of(name) for table in self._symbol_tables)
        return next((address for address in found if address is not None), None)

    @cached_property
    def _symbol_tables(self) -> list[SymbolTable]:
        tables = []
        for section in (b".dynsym", b".symtab"):
            with suppress(UnreadableError):
                tables.append(SymbolTable(self.elf, section))
        return tables

    def read_constant(self, address: int, size: int) -> bytes:
        """Bytes of a read-only segment: the file's writable ones are not the process's."""
        for segment in self.elf.loads:
            inside = address - segment.address
            if not segment.flags & elf.PF_W and 0 <= inside <= segment.file_size - size:
                return self.file.read(segment.offset + inside, size)
        raise UnreadableError(f"{self.path} has no constant at {address:#x}")


class Binaries:
    """Finds each module's file, and lends its bytes only if the build ids are equal.

    A module without a build id is taken from `exe` alone, on the user's word and with a note.
    """

    def __init__(
        self, modules: Iterable[Loaded], exe: str | None = None, sysroot: str | None = None
    ) -> None:
        self.modules = list(modules)
        self.notes: list[str] = []
        #: An address in the main program, and directories where files may have moved to.
        self.entry: int | None = None
        self.directories: list[str] = []
        self._exe = Binary(exe) if exe else None
        self._sysroot = sysroot
        self._files: dict[Loaded, Binary | None] = {}
        if exe:
            self.directories.append(os.path.dirname(exe))

    def learn(self, modules: Iterable[ModuleFields]) -> None:
        """Take in the library's own list, which has build ids where a core has no ELF headers."""
        for module in map(Loaded._make, modules):
            same = [
                old for old in self.modules if old.start < module.end and module.start < old.end
            ]
            if all(old.build_id in (None, module.build_id) and not old.path for old in same) or all(
                old.build_id is None and old.bias == module.bias for old in same
            ):
                self.modules = [old for old in self.modules if old not in same] + [module]

    def place_executable(self) -> None:
        """Add `exe` where the entry point says it was, if no module is known there."""
        if self._exe is None or self.entry is None or self.module_at(self.entry):
            return
        bias = self.entry - self._exe.elf.header.entry
        if bias % 4096 == 0:
            start, end = self._exe.elf.loads[0].address, self._exe.elf.end
            self.modules.append(Loaded(self._exe.path, start + bias, end + bias, bias, None))

    def module_at(self, address: int) -> Loaded | None:
        return next((each for each in self.modules if each.start <= address < each.end), None)

    def read_constant(self, address: int, size: int) -> bytes:
        module = self.module_at(address)
        binary = module and self.file_of(module)
        if module is None or binary is None:
            raise UnreadableError(f"no matching binary holds address {address:#x}")
        return binary.read_constant(address - module.bias, size)

    def symbol(self, name: str) -> int | None:
        for module in self.modules:
            binary = self.file_of(module, quietly=True)
            value = binary.address_of(name) if binary else None
            if value is not None:
                return module.bias + value
        return None

    def file_of(self, module: Loaded, *, quietly: bool = False) -> Binary | None:
        """The module's file. If there is none, a note says why, unless `quietly`."""
        if module not in self._files:
            self._files[module] = next(self._matching(module), None)
        found = self._files[module]
        if not quietly and (found is None or module.build_id is None):
            self._explain(module, found)
        return found

    def close(self) -> None:
        for binary in (self._exe, *self._files.values()):
            if binary is not None:
                binary.file.close()

    def _is_program(self, module: Loaded) -> bool:
        if self.entry is None:
            return module is min(self.modules, key=lambda each: each.start)
        return module.start <= self.entry < module.end

    def _matching(self, module: Loaded) -> Iterator[Binary]:
        if module.build_id is not None:
            yield from (
                each for each in self._candidates(module) if each.build_id == module.build_id
            )
        elif (
            self._exe is not None
            and self._is_program(module)
            and abs(module.bias + self._exe.elf.end - module.end) < 4096
        ):
            yield self._exe

    def _candidates(self, module: Loaded) -> Iterator[Binary]:
        if self._exe is not None and (
            self._is_program(module) or self._exe.build_id == module.build_id
        ):
            yield self._exe
        for path in self._places(module.path):
            try:
                yield Binary(path)
            except FlightrecError:
                continue

    def _places(self, path: str) -> Sequence[str]:
        if not path or "\0" in path:
            return ()
        name = os.path.basename(path)
        places = [path]
        if self._sysroot:
            places[:0] = [os.path.join(self._sysroot, each) for each in (path.lstrip("/"), name)]
        return places + [os.path.join(directory, name) for directory in self.directories]

    def _explain(self, module: Loaded, found: Binary | None) -> None:
        name = module.path or f"the module at {module.start:#x}"
        flag = "--exe FILE" if self._is_program(module) else "--sysroot DIR"
        if found is not None:
            note = f"no build id is known for {name}: {found.path} is taken to be it, unchecked"
        elif module.build_id is None:
            note = f"no build id is known for {name}, so no text is taken from its file"
            note += "; vouch for the file with --exe FILE" if self._is_program(module) else ""
        elif (other := next(self._candidates(module), None)) is not None:
            note = (
                f"{other.path} does not match the binary that ran (build id "
                f"{(other.build_id or 'none')[:12]}, not {module.build_id[:12]}), "
                f"so no text is taken from it; give the original with {flag}"
            )
        else:
            note = f"{name} (build id {module.build_id[:12]}) was not found; give it with {flag}"
        if note not in self.notes:
            self.notes.append(note)
