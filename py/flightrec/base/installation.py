"""Where flightrec's own files are: inside the installed package, or in a checkout and its build."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from flightrec.base.errors import FlightrecError

PACKAGE = Path(__file__).resolve().parent.parent


def checkout() -> Path | None:
    """The top of the source tree, if this package runs from one."""
    top = PACKAGE.parent.parent
    return top if PACKAGE.parent.name == "py" and (top / "native").is_dir() else None


def _shipped(name: str) -> Path:
    """A directory that is at the top of a checkout, and inside an installed package."""
    return (checkout() or PACKAGE) / name


def _built(name: str) -> Path:
    top = checkout()
    path = (top / "build" if top else PACKAGE) / name
    if path.exists():
        return path
    if top:
        raise FlightrecError(f"{path} has not been built: run `make library` in {top}")
    raise FlightrecError(f"{path} is missing: install flightrec again")


def _package_files(name: str) -> Path:
    top = checkout()
    if top:
        raise FlightrecError(f"a checkout has no {name}: install it with `pip install {top}`")
    return _built(name)


def include_directories() -> list[Path]:
    """What to give to -I, so that every spelling of the headers' names is found."""
    include = _built("include")
    return [include / "recorder", include]


def library(name: str = "flightrec", *, shared: bool = False) -> Path:
    """A library by its name for -l, such as "flightrec" or "flightrec-threads"."""
    return _built(f"lib/lib{name}.{'so' if shared else 'a'}")


def preloaded_tracer(name: str) -> Path:
    """A manylinux wheel has a second thread tracer, without the calls that glibc 2.30 added."""
    usual = library(f"flightrec-{name}", shared=True)
    older = usual.parent / "glibc-2.28" / usual.name
    if older.exists() and os.confstr("CS_GNU_LIBC_VERSION") in ("glibc 2.28", "glibc 2.29"):
        return older
    return usual


def pkgconfig_directory() -> Path:
    return _package_files("lib/pkgconfig")


def cmake_directory() -> Path:
    return _package_files("lib/cmake/flightrec")


def source_directory() -> Path:
    """The C sources of the library."""
    return _shipped("native")


def examples_directory() -> Path:
    return _shipped("examples")


def gdb_loader() -> Path:
    """The file to `source` in GDB."""
    return _shipped("gdbext") / "load.py"


def lldb_loader() -> Path:
    """The file to `command script import` in LLDB."""
    return _shipped("lldbext") / "entry" / "flightrec_lldb.py"


def missing_extra(extra: str, lack: str) -> FlightrecError:
    """It names this Python, as the `pip` on the PATH is often another environment's."""
    python = shlex.quote(sys.executable)
    return FlightrecError(f"{lack}: run {python} -m pip install 'flightrec[{extra}]'")


def misplaced_lldb_bindings(program: str) -> list[str]:
    """Where that LLDB's Python module and its needs are, if LLDB does not look there.

    So it is with LLDB 14 and 15 of Debian 12: no script runs until it is told.
    """
    prefix = Path(program).resolve().parent.parent
    modules = prefix.glob("lib/python3.*/dist-packages/lldb/embedded_interpreter.py")
    # It imports `six` from there, which an active virtual environment hides from LLDB's Python.
    system = prefix.parent / "python3" / "dist-packages"
    return next(([str(module.parent.parent), str(system)] for module in modules), [])


def find_tools(*names: str) -> list[str]:
    """The programs on the PATH of those names, then NAME-19 and the like from the newest down."""
    directories = os.get_exec_path()
    plain = [shutil.which(name, path=where or ".") for name in names for where in directories]
    versioned = [
        (int(match[1]), str(path))
        for name in names
        for directory in directories
        for path in Path(directory).glob(f"{name}-[0-9]*")
        if (match := re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name))
        and os.access(path, os.X_OK)
    ]
    versioned.sort(key=lambda found: -found[0])
    distinct: dict[str, str] = {}
    for program in (*filter(None, plain), *(path for _, path in versioned)):
        distinct.setdefault(os.path.realpath(program), program)
    return list(distinct.values())


def find_tool(name: str) -> str | None:
    """A program on the PATH by its plain name, else the newest of NAME-19 and the like."""
    return shutil.which(name) or next(iter(find_tools(name)), None)


def find_debuggers(name: str) -> list[str]:
    """The programs for "gdb" or "lldb", by preference; or the one in FLIGHTREC_GDB or _LLDB."""
    variable = f"FLIGHTREC_{name.upper()}"
    chosen = os.environ.get(variable)
    if chosen:
        if named := shutil.which(chosen):
            return [named]
        raise FlightrecError(
            f"{variable} names {chosen!r}, which is no program: correct or unset it"
        )
    if found := find_tools(name, f"{name}-multiarch"):
        return found
    raise FlightrecError(
        f"{name} is not on the PATH: install it (`apt-get install {name}`), or set {variable}"
    )


def find_debugger(name: str) -> str:
    return find_debuggers(name)[0]
