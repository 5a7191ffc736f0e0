"""Where flightrec's own files are: inside the installed package, or in a checkout and its build."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from flightrec.errors import FlightrecError

PACKAGE = Path(__file__).resolve().parent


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


def library_directory() -> Path:
    return _built("lib")


def library(name: str = "flightrec", *, shared: bool = False) -> Path:
    """A library by its name for -l, such as "flightrec" or "flightrec-threads"."""
    return _built(f"lib/lib{name}.{'so' if shared else 'a'}")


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


def find_tool(name: str) -> str | None:
    """A program on the PATH by its plain name, else the newest of NAME-19 and the like."""
    plain = shutil.which(name)
    if plain:
        return plain
    versioned = [
        (int(match[1]), str(path))
        for directory in os.get_exec_path()
        for path in Path(directory).glob(f"{name}-[0-9]*")
        if (match := re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name))
        and os.access(path, os.X_OK)
    ]
    return max(versioned, key=lambda found: found[0])[1] if versioned else None


def find_debugger(name: str) -> str:
    """The program for "gdb" or "lldb": the one that FLIGHTREC_GDB or FLIGHTREC_LLDB names first."""
    variable = f"FLIGHTREC_{name.upper()}"
    chosen = os.environ.get(variable)
    found = shutil.which(chosen) if chosen else find_tool(name)
    if found:
        return found
    if chosen:
        raise FlightrecError(
            f"{variable} names {chosen!r}, which is no program: correct or unset it"
        )
    raise FlightrecError(
        f"{name} is not on the PATH: install it (`apt-get install {name}`), or set {variable}"
    )
