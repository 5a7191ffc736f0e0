"""Finds the cores that systemd-coredump, apport or the kernel itself has kept."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator

from flightrec.base.errors import FlightrecError
from flightrec.base.permissions import cannot_read
from flightrec.target import proc
from flightrec.target.kept_core import KeptCore

VARIABLE = "FLIGHTREC_CRASH_DIRS"
#: All are searched whatever the kernel's setting is now, as it may have been another then.
KEEPERS_DIRECTORIES = ("/var/lib/systemd/coredump", "/var/crash", "/var/lib/apport/coredump")
#: What the kernel, or whoever tidies up, may add to the name that the pattern gives.
_SUFFIXES = r"(?:\.\d+)?(?:\.(?:zst|lz4|xz|gz|bz2))?"
_SPECIFIER = re.compile(r"(%.?)")

Note = Callable[[str], None]


def core_pattern() -> str:
    return os.fsdecode(proc.contents("/proc/sys/kernel/core_pattern")).rstrip("\n")


class Crashes:
    """`cores` has the oldest first. `troubles` are about directories that cannot be searched."""

    def __init__(self) -> None:
        self.troubles: list[str] = []
        self._searched: list[str] = []
        self._named = [each for each in os.environ.get(VARIABLE, "").split(":") if each]
        self._pattern = "" if self._named else core_pattern()
        directories = self._named or KEEPERS_DIRECTORIES
        paths = [path for directory in directories for path in self._files_in(directory)]
        paths += self._files_of_pattern()
        kept = map(KeptCore, {os.path.realpath(path): path for path in paths}.values())
        self.cores = sorted((each for each in kept if each.is_core), key=lambda each: each.time_ns)

    def why_none(self, program: str | None) -> str:
        if program and self.cores:
            names = dict.fromkeys(os.path.basename(each.name or "") for each in self.cores[::-1])
            others = ", ".join([name for name in names if name][:5])
            return f"no core of {program} is kept" + (f", only of {others}" if others else "")
        places = ", ".join(self._searched) or "the usual directories"
        way_out = "`flightrec doctor` checks the settings"
        if self._named:
            way_out = f"check {VARIABLE}"
        elif "systemd-coredump" in self._pattern:
            way_out = "`coredumpctl list` shows any that systemd has dropped or has in its journal"
        elif self._pattern[:1] not in "/|@":
            way_out = f"look in the program's working directory; {way_out}"
        return f"no core is kept in {places}: {way_out}"

    def _files_in(self, directory: str) -> list[str]:
        try:
            names = sorted(os.listdir(directory))
        except OSError as error:
            if self._named or isinstance(error, PermissionError):
                self.troubles.append(str(cannot_read(directory, error)))
            return []
        self._searched.append(directory)
        # A name with a dot in front is one that systemd is still writing.
        return [os.path.join(directory, name) for name in names if not name.startswith(".#")]

    def _files_of_pattern(self) -> Iterator[str]:
        """A relative pattern is in the program's working directory, for which ours must stand."""
        if self._pattern[:1] in "|@":
            return
        directory, name = os.path.split(self._pattern)
        wanted = re.compile(_translated(name, re.escape, ".*") + _SUFFIXES, re.DOTALL)
        for each in sorted(glob.glob(_translated(directory or ".", glob.escape, "*"))):
            files = self._files_in(os.path.abspath(each))
            yield from (path for path in files if wanted.fullmatch(os.path.basename(path)))


def _translated(pattern: str, escape: Callable[[str], str], anything: str) -> str:
    parts = _SPECIFIER.split(pattern)
    return "".join(
        "%" if part == "%%" else anything if part.startswith("%") else escape(part)
        for part in parts
    )


def newest_core(program: str | None, note: Note) -> str:
    """The path that `last` or `last:PROGRAM` stands for. An older one never stands in silently."""
    crashes = Crashes()
    doubts = list(crashes.troubles)
    for core in reversed(crashes.cores):
        if not program or core.is_of(program):
            if core.trouble:
                raise FlightrecError(core.trouble)
            for doubt in doubts:
                note(f"there may be a newer core: {doubt}")
            return core.path
        if core.name is None:
            doubts.append(core.trouble or f"{core.path} does not say which program it is of")
    if doubts:
        raise FlightrecError(f"no core{f' of {program}' if program else ''} is found: {doubts[0]}")
    raise FlightrecError(crashes.why_none(program))
