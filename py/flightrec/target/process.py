"""A running process, read and written through /proc. It is never stopped or signalled."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.open_file import OpenFile
from flightrec.target import Memory, Ranges, Region, proc
from flightrec.target.binaries import Binaries, loaded_modules

#: Above this size a read is checked against the memory map before room is made for it.
_LARGE_READ = 1 << 26
_HARMLESS_DEVICES = ("/dev/shm/", "/dev/zero", "/dev/hugepages/")


class ProcessMemory(Memory):
    """The descriptor is tied to one address space, so a reused id or an `exec` is never read."""

    running = True
    live = True

    def __init__(self, pid: int) -> None:
        self.pid = self._pid = pid
        self._names: dict[int, str] = {}  # kept for threads that end while we watch
        self.label = f"process {pid}"
        self._directory = self._living_thread()
        self._file = OpenFile(self._open(os.O_RDONLY))

    def read(self, address: int, size: int) -> bytes:
        try:
            if size > _LARGE_READ and Ranges(self.regions()).room(address) < size:
                raise OverflowError
            return self._file.read(address, size)
        except (OSError, OverflowError):
            if self.has_ended():
                raise UnreadableError(f"{self.label} has ended") from None
            raise UnreadableError(f"{self.label} has no memory at {address:#x}") from None

    def write(self, address: int, data: bytes) -> None:
        descriptor = self._open(os.O_WRONLY)
        try:
            # Checked after opening, so that the new descriptor is for the same address space.
            self.read(address, len(data))
            written = os.pwrite(descriptor, data, address)
        except OSError:
            written = 0
        finally:
            os.close(descriptor)
        if written != len(data):
            raise FlightrecError(f"cannot write to {self.label} at {address:#x}")

    def has_ended(self) -> bool:
        """Whether the process has exited or replaced its program."""
        try:
            # Once the address space is gone, a read gives no bytes in place of an error.
            return os.pread(self._file.descriptor, 1, 0) == b""
        except OSError:
            return False

    def regions(self) -> Sequence[Region]:
        return [
            each.region
            for each in self._map()
            if each.readable and not _has_side_effects(each.region.path)
        ]

    def mappings(self) -> Sequence[Region]:
        """The process's whole memory map, with what cannot be read."""
        return [each.region for each in self._map()]

    def symbol(self, name: str) -> int | None:
        return self.binaries.symbol(name)

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        names = proc.thread_names(self._pid, own_pid)
        if not self.has_ended():
            self._names.update(names)
        return self._names

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        return proc.host_ids(self._pid, own_pid)

    def places(self) -> Sequence[str]:
        return f"{self._directory}/root", f"{self._directory}/exe"

    def close(self) -> None:
        self._file.close()

    @cached_property
    def binaries(self) -> Binaries:
        """The modules and their files, as the process itself sees the file system."""
        files = [region for region in self.regions() if region.path.startswith("/")]
        exe = f"{self._directory}/exe"
        return Binaries(
            loaded_modules(self.read, files),
            exe if os.access(exe, os.R_OK) else None,
            f"{self._directory}/root",
        )

    def _map(self) -> list[proc.Mapping]:
        text = proc.contents(f"{self._directory}/maps")
        if not text and not self.has_ended():
            self._directory = self._living_thread()
            text = proc.contents(f"{self._directory}/maps")
        return proc.parse_maps(text)

    def _living_thread(self) -> str:
        """The /proc directory of a thread with memory: the first may have left before the rest."""
        try:
            threads = sorted(os.listdir(f"/proc/{self.pid}/task"), key=int)
        except OSError:
            raise FlightrecError(
                f"there is no process {self.pid} and no file of that name: "
                "give a running process, a core, a snapshot or a ring file"
            ) from None
        for thread in (str(self.pid), *threads):
            task = f"{self.pid}/task/{thread}"
            if "VmSize" in proc.status(task):
                return f"/proc/{task}"
        raise FlightrecError(
            f"{self.label} has no memory, as it has ended or is a kernel thread: "
            "read its core or ring file instead"
        )

    def _open(self, mode: int) -> int:
        try:
            return os.open(f"{self._directory}/mem", mode)
        except PermissionError:
            raise FlightrecError(f"no permission to read {self.label}: {self._way_in()}") from None
        except OSError as error:
            raise FlightrecError(f"cannot open {self.label}: {error.strerror}") from None

    def _way_in(self) -> str:
        users = proc.status(self.pid).get("Uid", "").split()
        if os.geteuid() == 0:
            cause = "this needs CAP_SYS_PTRACE; grant that"
        elif any(int(user) != os.geteuid() for user in users):
            cause = "it belongs to another user; use sudo"
        elif proc.contents("/proc/sys/kernel/yama/ptrace_scope") not in (b"", b"0\n"):
            cause = "kernel.yama.ptrace_scope forbids it; use sudo"
        else:
            cause = "it is not dumpable; use sudo"
        return f"{cause}, or run the program with FLIGHTREC_DIR=DIR and read its ring file"


def _has_side_effects(path: str) -> bool:
    """Reading a device's memory may change the device."""
    if path.startswith("/dev/"):
        return not path.startswith(_HARMLESS_DEVICES)
    return path.startswith(("/sys/", "[vvar", "[vsyscall"))
