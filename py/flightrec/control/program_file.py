"""What a program's file tells before it runs: above all, whether a library can be preloaded."""

from __future__ import annotations

import os
import re
import stat
from contextlib import closing
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.target import elf
from flightrec.target.files import PlainFile

_MOST_INTERPRETERS = 4
#: The names that a program imports lie near its start.
_IMPORTS_WITHIN = 16 << 20
_INTERPRETER_WITHIN = 4096
_STATIC_TEXTS_WITHIN = 256 << 20


class Program(NamedTuple):
    """None where that cannot be told, as of a script."""

    is_instrumented: bool | None = None
    has_address_sanitizer: bool = False
    #: As clang builds it: the sanitizer's wrappers are in the program, ahead of any library's.
    contains_thread_sanitizer: bool = False
    #: From libflightrec-threads.a.
    contains_thread_tracer: bool = False


def inspect_program(path: str, library: str) -> Program:
    """Raises FlightrecError if the loader would leave the library out without a word."""
    executable = path
    for _ in range(_MOST_INTERPRETERS):
        script = re.match(rb"#![ \t]*([^\s\0]+)", _head(executable, 256))
        if script is None:
            break
        executable = os.fsdecode(script[1])
    if not os.path.exists(executable):
        raise FlightrecError(f"{path} needs the interpreter {executable}, which is missing")
    _refuse_set_id(executable)
    head = _head(executable, _IMPORTS_WITHIN)
    if not head.startswith(elf.MAGIC):
        return Program()
    if elf.machine_of(head) != elf.machine_of(_head(library, 64)):
        raise FlightrecError(
            f"{executable} is for another kind of processor than flightrec's libraries: "
            "build those for it, and link the program with them"
        )
    _refuse_static(executable)
    _refuse_other_libc(executable, head, library)
    instrumented = b"__cyg_profile_func_enter\0" in head if executable == path else None
    sanitizer = b"__tsan_init\0" in head and b"__interceptor_pthread_create\0" in head
    return Program(instrumented, b"libasan.so" in head, sanitizer, b"flightrec-threads\0" in head)


def _head(path: str, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:  # a program may be executable and not readable
        return b""


def _refuse_other_libc(path: str, head: bytes, library: str) -> None:
    with_musl = b"/ld-musl-" in head[:_INTERPRETER_WITHIN]
    if with_musl == (b"\0GLIBC_2." in _head(library, _IMPORTS_WITHIN)):
        raise FlightrecError(
            f"{path} uses another C library than flightrec's tracers: install flightrec with the "
            "program's compiler, as in `CC=musl-gcc pip install .`"
        )


def _refuse_set_id(path: str) -> None:
    status = os.stat(path)
    if (status.st_mode & stat.S_ISUID) or (status.st_mode & 0o2010) == 0o2010:
        raise FlightrecError(
            f"{path} is set-id, and such programs ignore preloaded libraries: "
            "run a copy that has no set-user-id or set-group-id bit"
        )


def is_static_with_flightrec(path: str) -> bool:
    """Nothing can be preloaded into it, but it records the kernel's events by itself."""
    is_static = _head(path, len(elf.MAGIC)) == elf.MAGIC and _is_static(path)
    return is_static and b"FLIGHTREC_KERNEL\0" in _head(path, _STATIC_TEXTS_WITHIN)


def may_be_elf(path: str) -> bool:
    return not os.access(path, os.R_OK) or _head(path, len(elf.MAGIC)) == elf.MAGIC


def build_id_of(path: str) -> str | None:
    if not os.access(path, os.R_OK):
        return None
    with closing(PlainFile(path)) as file:
        module = elf.read_module(file.read)
        return module.build_id() if module else None


def _is_static(path: str) -> bool:
    with closing(PlainFile(path)) as file:
        module = elf.read_module(file.read)
    is_loader = os.path.basename(path).startswith(("ld-", "ld.", "ld64."))
    return bool(module and not is_loader and all(s.type != elf.PT_INTERP for s in module.segments))


def _refuse_static(path: str) -> None:
    if _is_static(path):
        raise FlightrecError(
            f"{path} is statically linked, so no library can be preloaded: link it dynamically"
        )
