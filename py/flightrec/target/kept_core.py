"""What a kept core's name and first bytes say about its crash."""

from __future__ import annotations

import os
import re
import stat
import time
from contextlib import closing, suppress
from functools import cached_property
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.permissions import cannot_read
from flightrec.target import apport, elf
from flightrec.target.binaries import DELETED
from flightrec.target.codecs import codec_of
from flightrec.target.compressed import open_content
from flightrec.target.elf.core_tables import read_facts, read_tables
from flightrec.target.files import Content, PlainFile

# core.COMMAND.UID.BOOT.PID.MICROSECONDS, and core._PATH_OF_PROGRAM.UID.BOOT.PID.TICKS.
_SYSTEMD_NAME = re.compile(r"core\.(.*)\.\d+\.[0-9a-f]{32}\.(\d{1,9})\.(\d{1,17})(?:\.\w+)?")
_APPORT_NAME = re.compile(r"core\.(_.*)\.\d+\.[0-9a-f-]{36}\.(\d{1,9})\.\d+")
#: An empty file has only its name to say that a crash left it, as when the disk was full.
_PLAIN_NAME = re.compile(r"core(?:$|[._-])")
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
_COMMAND_SIZE = 15
#: The kernel writes its notes first. No more than this is unpacked to look for them.
_MOST_UNPACKED = 4 << 20


class Facts(NamedTuple):
    """What is unknown is None."""

    program: str | None = None
    #: The kernel's name for the process, which is cut short and may be a script's.
    command: str | None = None
    pid: int | None = None
    signal: int | None = None


class KeptCore:
    """A file that may be a core. Its facts are read when they are asked for."""

    def __init__(self, path: str) -> None:
        self.path, self.size, self.time_ns = path, 0, 0
        #: "systemd", "apport" or "file".
        self.keeper = "file"
        self.is_core = False
        #: Why it cannot be opened, and the way out.
        self.trouble: str | None = None
        self._head = b""
        self._said = Facts()  # by its keeper
        self._flat_path = ""
        try:
            self._look_inside()
        except PermissionError as error:
            self.trouble = str(cannot_read(path, error))
        except OSError:  # its keeper has just removed it
            return
        self._read_name(os.path.basename(path))

    @cached_property
    def facts(self) -> Facts:
        """The keeper's word comes first: its process id is the host's."""
        inside = Facts()
        if self._head and not apport.is_report(self._head):
            with suppress(FlightrecError), closing(open_content(self.path)) as content:
                inside = _facts_in(content, self.path)
        return Facts._make(said or found for said, found in zip(self._said, inside))

    @property
    def name(self) -> str | None:
        return self.facts.program or self.facts.command or self._flat_path or None

    def is_of(self, wanted: str) -> bool:
        """Whether that is its program's path or name."""
        program, command = self.facts.program, self.facts.command
        if program:
            if "/" in wanted:
                return program in (os.path.abspath(wanted), os.path.realpath(wanted))
            return wanted in (os.path.basename(program), command)
        name = os.path.basename(wanted)
        flat_name = "_" + name.replace(".", "_")
        return command == name[:_COMMAND_SIZE] or self._flat_path.endswith(flat_name)

    def _look_inside(self) -> None:
        status = os.stat(self.path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError
        self.size, self.time_ns = status.st_size, max(status.st_mtime_ns, 0)
        with open(self.path, "rb") as file:
            self._head = file.read(4096)
            if apport.is_report(self._head):
                file.seek(0)
                self._take_report(apport.read_report(file))
        if not self._head:
            self.trouble = f"{self.path} is empty: check `ulimit -c` and the disk"
        self.is_core |= elf.is_core(self._head)

    def _take_report(self, report: apport.Report) -> None:
        fields = report.fields
        self.keeper, self.is_core = "apport", report.core_offset is not None
        pid, signal = (_small_number(fields.get(key, "")) for key in ("Pid", "Signal"))
        self._said = Facts(fields.get("ExecutablePath"), None, pid, signal)
        # Its tools rewrite a report later, so the file's time is only the second best.
        with suppress(ValueError, OverflowError):
            seconds = int(time.mktime(time.strptime(fields.get("Date", ""))))
            if 0 < seconds < 1 << 33 and seconds != self.time_ns // 10**9:
                self.time_ns = seconds * 10**9

    def _read_name(self, name: str) -> None:
        if match := _SYSTEMD_NAME.fullmatch(name):
            command = _ESCAPE.sub(lambda code: bytes([int(code[1], 16)]), os.fsencode(match[1]))
            self.keeper, self.is_core, self.time_ns = "systemd", True, int(match[3]) * 1000
            self._said = Facts(None, os.fsdecode(command), int(match[2]))
        elif match := _APPORT_NAME.fullmatch(name):
            self.keeper, self.is_core, self._flat_path = "apport", True, match[1]
            self._said = Facts(pid=int(match[2]))
        elif self.trouble and name.endswith(".crash"):  # _PATH_OF_PROGRAM.UID.crash
            self.keeper, self.is_core = "apport", bool(self.size)
            self._flat_path = name.rsplit(".", 2)[0].replace(".", "_")
        elif self.trouble:
            self.is_core = bool(self.size or _PLAIN_NAME.match(name))
        elif codec_of(self._head):
            with suppress(FlightrecError), closing(open_content(self.path)) as content:
                self.is_core = elf.is_core(content.read_up_to(0, 64))


def _small_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _facts_in(content: Content, path: str) -> Facts:
    reach = content.size if isinstance(content, PlainFile) else _MOST_UNPACKED

    def read(offset: int, size: int) -> bytes:
        return content.read_up_to(offset, max(min(size, reach - offset), 0))

    found = read_facts(read, *read_tables(read, path))
    programs = (each.path for each in found.files if each.start <= (found.entry or 0) < each.end)
    program = next(programs, "").removesuffix(DELETED) or None
    return Facts(program, found.command, found.pid, found.fault.signal if found.fault else None)
