"""The entry point of the `flightrec` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import flightrec
from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands import table
from flightrec.commands.runner import run_verb
from flightrec.shell.host import ShellHost

_INTERRUPTED = 130  # as shells report SIGINT


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    _replace_closed_streams()
    host = ShellHost()
    try:
        return _dispatch(host, list(sys.argv[1:] if words is None else words))
    except FlightrecError as error:
        host.note(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        # The reader has all it wants. Python must not complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        host.close()


def _replace_closed_streams() -> None:
    """Else a file that we open would get a stream's number, and notes would land in it."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            # Results that go nowhere are a failure, so stdout stays unwritable.
            descriptor = os.open(os.devnull, os.O_RDONLY if name == "stdout" else os.O_RDWR)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))


def _dispatch(host: ShellHost, words: list[str]) -> int:
    if words[:1] == ["--no-pager"]:
        host.may_page, words = False, words[1:]
    first, rest = words[0] if words else "", words[1:]
    if first in ("help", "--help", "-h", "") and rest in ([], ["help"], ["--help"], ["-h"]):
        from flightrec.commands.help import overview

        with host.paging(declined=False):
            (host.write if first else sys.stderr.write)(overview(host.name))
        return 0 if first else 2
    if first in ("help", "--help", "-h"):
        first, rest = rest[0], ["--help"]
    if first == "--version":
        host.write(f"flightrec {flightrec.__version__}\n")
        return 0
    if first in ("--completion", "--complete"):
        from flightrec.shell import bash

        host.write(bash.SCRIPT if first == "--completion" else bash.answer(host, rest))
        return 0
    if first == "--unpack":
        return _unpack_for_a_debugger(rest)
    _check_verb(first)
    return run_verb(host, first, rest)


def _unpack_for_a_debugger(words: list[str]) -> int:
    from flightrec.target import codecs, unpacker

    for codec in codecs.CODECS:
        if words == [codec.name]:
            return unpacker.serve_stream(codec)
    if words != ["blocks"]:
        raise UsageError("--unpack is for the debuggers: give a compressed file as a SOURCE")
    return unpacker.serve_blocks()


def _check_verb(name: str) -> None:
    if name not in table.names():
        from flightrec.commands.help import unknown_verb

        raise unknown_verb("shell", name)
    if not table.Entry(name).in_shell:
        raise UsageError(f"{name} works in a debugger only: start one with `flightrec gdb PROGRAM`")
