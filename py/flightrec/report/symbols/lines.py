"""Source lines: from addr2line, which is quick on big files, else from pyelftools."""

from __future__ import annotations

import os
import re
import subprocess
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple


class Frame(NamedTuple):
    function: str | None  # mangled
    file: str | None
    line: int | None


class LineTable:
    """The debug information of one file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._untried: list[type[Addr2line | Dwarf]] = [Addr2line, Dwarf]
        self._reader: Addr2line | Dwarf | None = None

    def frames_at(self, address: int) -> list[Frame]:
        """The innermost frame first, then those that it was inlined in. Empty if unknown."""
        while self._reader or self._untried:
            try:
                self._reader = self._reader or self._untried.pop(0)(self._path)
                return self._reader.frames_at(address)
            except (OSError, EOFError, ImportError):  # no such program, or a file foreign to it
                self.close()
            except Exception:  # pyelftools meets damage with errors of any kind
                if os.environ.get("FLIGHTREC_DEBUG"):
                    raise
                self.close()
        return []

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None


class Addr2line:
    """One addr2line process, asked about an address at a time."""

    _PLACE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")

    def __init__(self, path: str) -> None:
        self._process = subprocess.Popen(
            ["addr2line", "--addresses", "--functions", "--inlines", f"--exe={path}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C"},
        )
        self.close = weakref.finalize(self, _end, self._process)

    def frames_at(self, address: int) -> list[Frame]:
        assert self._process.stdin
        # An answer has no end mark, so the echo of a second, impossible address serves as one.
        self._process.stdin.write(b"%#x\n0xffffffffffffffff\n" % address)
        self._process.stdin.flush()
        self._line()
        frames = []
        while not (function := self._line()).startswith("0xffffffff"):
            place = self._PLACE.fullmatch(self._line())
            # Without a line, its function is only the nearest symbol, which may be another's.
            if place and place[1] != "??":
                frames.append(
                    Frame(None if function == "??" else function, place[1], int(place[2]))
                )
        self._line()
        self._line()
        return frames

    def _line(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise EOFError
        return os.fsdecode(line.rstrip(b"\n"))


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:
        pass


class Dwarf:
    """The same answers in pure Python. It parses only the units that are asked about."""

    def __init__(self, path: str) -> None:
        from elftools.elf.elffile import ELFFile

        with open(path, "rb") as stream:
            self._info: Any = ELFFile(stream).get_dwarf_info(follow_links=False)
        self._index = self._info.get_aranges()

    def frames_at(self, address: int) -> list[Frame]:
        unit = self.unit_at(address)
        return self._frames_in(unit, address) if unit else []

    def unit_at(self, address: int) -> Any:
        """The compilation unit that holds this code, or None."""
        offset = self._index and self._index.entries and self._index.cu_offset_at_addr(address)
        units = [self._info.get_CU_at(offset)] if type(offset) is int else self._info.iter_CUs()
        return next((unit for unit in units if self._covers(unit.get_top_DIE(), address)), None)

    def close(self) -> None:
        self._info = None

    def _frames_in(self, unit: Any, address: int) -> list[Frame]:
        program = self._info.line_program_for_CU(unit)
        rows = [entry.state for entry in program.get_entries() if entry.state]
        for row, following in zip(rows, rows[1:]):
            if not row.end_sequence and row.address <= address < following.address:
                file, line = row.file, row.line
                break
        else:
            return []
        frames = []
        for scope in reversed(list(self._scopes(unit.get_top_DIE(), address))):
            frames.append(Frame(_name_of(scope), file_name(unit, program, file), line))
            file, line = value_of(scope, "DW_AT_call_file"), value_of(scope, "DW_AT_call_line")
            if file is None:
                break
        return frames or [Frame(None, file_name(unit, program, file), line)]

    def _scopes(self, parent: Any, address: int) -> Iterator[Any]:
        """The functions that hold an address, from the outside in."""
        for entry in parent.iter_children():
            if entry.tag == "DW_TAG_namespace":
                yield from self._scopes(entry, address)
            elif self._covers(entry, address):
                if entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine"):
                    yield entry
                yield from self._scopes(entry, address)
                return

    def _covers(self, entry: Any, address: int) -> bool:
        low, high = value_of(entry, "DW_AT_low_pc"), entry.attributes.get("DW_AT_high_pc")
        if low is not None and high is not None:
            return bool(low <= address < high.value + (0 if "addr" in high.form else low))
        if (ranges := value_of(entry, "DW_AT_ranges")) is None:
            return False
        base = value_of(entry.cu.get_top_DIE(), "DW_AT_low_pc") or 0
        for each in self._info.range_lists().get_range_list_at_offset(ranges, cu=entry.cu):
            if hasattr(each, "base_address"):
                base = each.base_address
            elif each.begin_offset <= address - (0 if each.is_absolute else base) < each.end_offset:
                return True
        return False


def value_of(entry: Any, name: str) -> Any:
    attribute = entry.attributes.get(name)
    return None if attribute is None else attribute.value


def _name_of(entry: Any) -> str | None:
    for _ in range(4):  # an inlined call, its abstract instance, and that one's declaration
        if name := value_of(entry, "DW_AT_linkage_name") or value_of(entry, "DW_AT_name"):
            return os.fsdecode(name)
        links = {"DW_AT_abstract_origin", "DW_AT_specification"} & entry.attributes.keys()
        if not links:
            break
        entry = entry.get_DIE_from_attribute(links.pop())
    return None


def file_name(unit: Any, program: Any, number: int) -> str:
    first = 0 if program["version"] >= 5 else 1
    entry = program["file_entry"][number - first]
    directories = [b""] * first + list(program["include_directory"])
    home = value_of(unit.get_top_DIE(), "DW_AT_comp_dir") or b""
    return os.fsdecode(os.path.join(home, directories[entry.dir_index], entry.name))
