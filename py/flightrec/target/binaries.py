"""The executable and libraries of a process, and the files that provably are those."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import Loaded, Region, debuginfod, elf
from flightrec.target.elf.sections import has_section, read_section
from flightrec.target.elf.symbols import SymbolTable
from flightrec.target.files import PlainFile
from flightrec.target.places import by_build_id, container_roots, under_root

DELETED = " (deleted)"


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
        self.build_id = module.build_id() or self._build_id_in_section()

    def _build_id_in_section(self) -> str | None:
        """The program headers of eu-strip's debug files are the binary's, and lead nowhere."""
        return self.elf.header.build_id(self._section(b".note.gnu.build-id"))

    def _section(self, name: bytes) -> bytes:
        try:
            section = read_section(self.elf, name)
        except UnreadableError:  # reading the symbols reports the damage
            return b""
        return section.data if section else b""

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

    @cached_property
    def has_only_debug_information(self) -> bool:
        """Such a file has its binary's build id, and may even claim to have its segments."""
        return has_section(self.elf, b".shstrtab") and not any(
            has_section(self.elf, name) for name in (b".text", b".rodata", b".dynamic")
        )

    def debug_link(self) -> str:
        return os.fsdecode(self._section(b".gnu_debuglink").partition(b"\0")[0])

    def read_constant(self, address: int, size: int) -> bytes:
        """Bytes of a read-only segment: the file's writable ones are not the process's."""
        for segment in () if self.has_only_debug_information else self.elf.loads:
            inside = address - segment.address
            if not segment.flags & elf.PF_W and 0 <= inside <= segment.file_size - size:
                return self.file.read(segment.offset + inside, size)
        raise UnreadableError(f"{self.path} has no constant at {address:#x}")


class Binaries:
    """Finds each module's file, and lends its bytes only if the build ids are equal.

    A module without a build id is taken from `exe` alone, on the user's word and with a note.
    `places` are directories that may be the process's root or hold its files, and such files.
    """

    def __init__(
        self,
        modules: Iterable[Loaded],
        exe: str | None = None,
        sysroot: str | None = None,
        places: Iterable[str] = (),
    ) -> None:
        self.modules = list(modules)
        self.notes: list[str] = []
        #: An address in the main program.
        self.entry: int | None = None
        given = (sysroot, exe and (os.path.dirname(exe) or "."))
        self._given = list(filter(None, given))
        self.places = list(dict.fromkeys([*self._given, *places]))
        self._exe = Binary(exe) if exe else None
        self._files: dict[Loaded, Binary | None] = {}
        self._debug_files: dict[Loaded, Binary | None] = {}
        self._sought_afar: set[Loaded] = set()

    def learn(self, modules: Iterable[Loaded]) -> None:
        """Take in the library's own list, which has build ids where a core has no ELF headers."""
        for module in modules:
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
            binary = self._nearby_file(module)
            value = binary.address_of(name) if binary else None
            if value is not None:
                return module.bias + value
        return None

    def file_of(self, module: Loaded, *, or_debug_file: bool = False) -> Binary | None:
        """The module's file. If there is none, a note says why."""
        found = self._nearby_file(module)
        if found is None and module.build_id and module not in self._sought_afar:
            self._sought_afar.add(module)
            found = self._files[module] = self._distant_file(module.path, module.build_id)
        if found is None and or_debug_file:
            found = self.debug_file_of(module)
        if found is None or module.build_id is None:
            self._explain(module, found)
        return found

    def debug_file_of(self, module: Loaded) -> Binary | None:
        """The module's separate debug file, if it needs one."""
        if module not in self._debug_files:
            binary, found = self._nearby_file(module), None
            build_id = binary.build_id if binary else module.build_id
            if build_id and not (binary and has_section(binary.elf, b".debug_info")):
                found = _first_with(build_id, self._debug_places(module, build_id, binary))
                found = found or self._fetch(build_id, "debuginfo")
            self._debug_files[module] = found
        return self._debug_files[module]

    def close(self) -> None:
        for binary in (self._exe, *self._files.values(), *self._debug_files.values()):
            if binary is not None:
                binary.file.close()

    def _is_program(self, module: Loaded) -> bool:
        if self.entry is None:
            return module is min(self.modules, key=lambda each: each.start)
        return module.start <= self.entry < module.end

    def _nearby_file(self, module: Loaded) -> Binary | None:
        if module not in self._files:
            self._files[module] = next(self._matching(module), None)
        return self._files[module]

    def _distant_file(self, path: str, build_id: str) -> Binary | None:
        roots = container_roots() if _is_usable(path) else ()
        found = _first_with(build_id, (under_root(root, path) for root in roots))
        return found or self._fetch(build_id, "executable")

    def _fetch(self, build_id: str, kind: str) -> Binary | None:
        path = debuginfod.fetch(
            build_id, kind, lambda each: bool(_first_with(build_id, [each])), self._note
        )
        return Binary(path) if path else None

    def _matching(self, module: Loaded) -> Iterator[Binary]:
        if module.build_id is not None:
            candidates = self._candidates(module, self.places)
            same = (each for each in candidates if each.build_id == module.build_id)
            yield from (each for each in same if not each.has_only_debug_information)
        elif (
            self._exe is not None
            and self._is_program(module)
            and abs(module.bias + self._exe.elf.end - module.end) < 4096
        ):
            yield self._exe

    def _candidates(self, module: Loaded, places: list[str]) -> Iterator[Binary]:
        if self._exe is not None and (
            self._is_program(module) or self._exe.build_id == module.build_id
        ):
            yield self._exe
        yield from _opened(_paths_in(places, module.path))
        if module.build_id:
            others = [*places, *by_build_id(module.build_id, places, debug=False)]
            yield from filter(None, [_first_with(module.build_id, others)])

    def _other_build(self, module: Loaded) -> Binary | None:
        """A file where the user expects the module's. One further above the core is a namesake."""
        near = [
            place
            for place in self.places
            if place in self._given or not any(each.startswith(f"{place}/") for each in self.places)
        ]
        candidates = self._candidates(module, near)
        return next((each for each in candidates if each.build_id != module.build_id), None)

    def _debug_places(self, module: Loaded, build_id: str, binary: Binary | None) -> Iterator[str]:
        yield from by_build_id(build_id, self.places, debug=True)
        paths = [binary.path] if binary else []
        for path in filter(_is_usable, [*paths, module.path]):
            directory, name = os.path.split(path)
            name = (binary and binary.debug_link()) or name + ".debug"
            for home in (directory, f"{directory or '.'}/.debug", f"/usr/lib/debug{directory}"):
                yield from _paths_in(self.places, os.path.join(home, name))

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _explain(self, module: Loaded, found: Binary | None) -> None:
        name = module.path or f"the module at {module.start:#x}"
        flag = "--exe FILE" if self._is_program(module) else "--sysroot DIR"
        if found is not None:
            note = f"no build id is known for {name}: {found.path} is taken to be it, unchecked"
        elif module.build_id is None:
            note = f"no build id is known for {name}, so no text is taken from its file"
            note += "; vouch for the file with --exe FILE" if self._is_program(module) else ""
        elif other := self._other_build(module):
            note = (
                f"{other.path} does not match the binary that ran (build id "
                f"{(other.build_id or 'none')[:12]}, not {module.build_id[:12]}), "
                f"so no text is taken from it; give the original with {flag}"
            )
        else:
            note = f"{name} (build id {module.build_id[:12]}) was not found; give it with {flag}"
        self._note(note)


def _is_usable(path: str) -> bool:
    return bool(path) and "\0" not in path


def _paths_in(places: Iterable[str], path: str) -> Iterator[str]:
    if not _is_usable(path):
        return
    yield path
    for place in places:
        if os.path.isdir(place):
            yield under_root(place, path)
            yield os.path.join(place, os.path.basename(path))


def _opened(paths: Iterable[str]) -> Iterator[Binary]:
    for path in paths:
        with suppress(FlightrecError):
            yield Binary(path)


def _first_with(build_id: str, paths: Iterable[str]) -> Binary | None:
    return next((each for each in _opened(paths) if each.build_id == build_id), None)
