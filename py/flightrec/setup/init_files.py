"""Our one marked line in the init files of GDB and LLDB."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from flightrec.base import installation
from flightrec.base.errors import FlightrecError
from flightrec.setup.debuggers import load_command
from flightrec.setup.writing import write_all

_MARK = b"# added by flightrec install"
#: The option does nothing, and serves as the mark: this command takes no comment.
_IMPORT = b"command script import --allow-reload "


def candidates(debugger: str) -> list[Path]:
    """The files that the debugger looks for. It reads only the first that exists."""
    home = Path.home()
    if debugger == "gdb":
        configuration = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
        return [configuration / "gdb" / "gdbinit", home / ".gdbinit"]
    program = "lldb"
    with contextlib.suppress(FlightrecError):
        program = Path(installation.find_debugger("lldb")).resolve().name
    return [home / f".lldbinit-{program}", home / ".lldbinit"]


def file_in_use(debugger: str) -> Path:
    paths = candidates(debugger)
    return next((path for path in paths if path.exists()), paths[-1])


def _lldb_needs_mending() -> bool:
    with contextlib.suppress(FlightrecError):
        return bool(installation.misplaced_lldb_bindings(installation.find_debugger("lldb")))
    return False


def marked_line(debugger: str) -> bytes:
    """Python, since neither debugger's own syntax has a comment at the end of a command.

    It does nothing once flightrec is gone: an error would end the rest of the init file.
    Only where LLDB runs no line of Python until the loader has mended it is it a plain import.
    """
    if debugger == "lldb" and _lldb_needs_mending():
        return _IMPORT + os.fsencode(load_command("lldb").removeprefix("command script import "))
    if debugger == "gdb":
        keyword, execute, loader = "python", "gdb.execute", installation.gdb_loader()
    else:
        keyword, execute = "script", "lldb.debugger.HandleCommand"
        loader = installation.lldb_loader()
    present = f"__import__('os').path.exists({str(loader)!a})"
    code = f"{execute}({load_command(debugger)!a}) if {present} else None"
    code = code.replace("`", r"\x60")  # LLDB would run what is between backticks
    return f"{keyword} {code}  ".encode() + _MARK


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise FlightrecError(f"cannot read {path} ({error.strerror}): mend or move it") from None


def _is_ours(line: bytes) -> bool:
    if line.startswith(_IMPORT) and line.rstrip().endswith(b'/flightrec_lldb.py"'):
        return True
    return line.rstrip().endswith(_MARK) and not line.lstrip().startswith(b"#")


def has_line(text: bytes) -> bool:
    return any(map(_is_ours, text.split(b"\n")))


def without_line(text: bytes) -> bytes:
    return b"\n".join(line for line in text.split(b"\n") if not _is_ours(line))


def with_line(text: bytes, ours: bytes) -> bytes:
    """Puts the line where an older one is, else last. `without_line` gives the text back."""
    lines = text.split(b"\n")
    end = len(lines) if lines[-1] else len(lines) - 1
    at = next((number for number, line in enumerate(lines) if _is_ours(line)), end)
    return b"\n".join([*lines[:at], ours, *(line for line in lines[at:] if not _is_ours(line))])


def write(texts: Mapping[Path, bytes]) -> None:
    write_all(texts, way_out="make it writable, or use `flightrec gdb` and `flightrec lldb`")
