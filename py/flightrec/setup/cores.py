"""Where the kernel sends cores, and how to get one whatever it does."""

from __future__ import annotations

import resource
import subprocess
import tempfile
from pathlib import Path

from flightrec.base.errors import FlightrecError
from flightrec.base.installation import find_debugger


def kernel_setting(name: str) -> str | None:
    """The value of the sysctl kernel.NAME, if this kernel has it."""
    try:
        return Path("/proc/sys/kernel", name).read_text().strip()
    except OSError:
        return None


def kernel_writes_cores_here() -> bool:
    """Whether a crash can be made to leave a core in the program's working directory."""
    pattern = kernel_setting("core_pattern") or "|"
    allowed = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return allowed and pattern[0] not in "|@" and "/" not in pattern


def _allow_cores() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def _core_from_kernel(program: Path, directory: Path) -> None:
    if kernel_writes_cores_here():
        subprocess.run([program], cwd=directory, preexec_fn=_allow_cores, capture_output=True)


def _core_from_gdb(program: Path, directory: Path) -> None:
    try:
        gdb = find_debugger("gdb")
    except FlightrecError as error:
        raise FlightrecError(f"the kernel sends cores elsewhere, and {error}") from None
    command = [gdb, "-nx", "-batch", "-ex", "run", "-ex", "gcore core", str(program)]
    subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)


def crash(program: Path, core: Path) -> None:
    """Runs a program that dies at its first signal, and leaves its core at `core`."""
    with tempfile.TemporaryDirectory(dir=core.parent) as name:
        for take in (_core_from_kernel, _core_from_gdb):
            take(program.resolve(), Path(name))
            for written in Path(name).iterdir():
                written.replace(core)
                return
    raise FlightrecError(
        f"neither the kernel nor GDB wrote a core of {program}: `flightrec doctor` may say why"
    )
