"""Build an example, let it crash, and show its history from the core.

The example is a threaded server with a race. Where the kernel sends cores elsewhere, GDB takes one.
"""

from __future__ import annotations

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Verb, Where

_DUMP = ("--tail", "12", "--threads")


def _show(host: Host, directory: Path) -> tuple[Path, Path]:
    from flightrec.base.installation import examples_directory
    from flightrec.commands.runner import run_verb
    from flightrec.setup import compiler, cores

    source, program, core = (directory / f"crash{suffix}" for suffix in (".c", "", ".core"))
    example = examples_directory() / source.name
    if source.exists() and source.read_bytes() != example.read_bytes():
        raise FlightrecError(f"{source} would be overwritten: remove it, or name another directory")
    source.write_bytes(example.read_bytes())
    host.write(
        "$ cc -g -O2 $(flightrec config --cflags) crash.c $(flightrec config --libs) -o crash\n"
    )
    compiler.build(source, program)
    host.write("$ ./crash\n")
    cores.crash(program, core)
    host.write(
        f"It crashed, and left {core.name}.\n$ flightrec dump {core.name} {' '.join(_DUMP)}\n"
    )
    run_verb(host, "dump", [str(core), *_DUMP])
    host.write(
        "\nThe backtrace would show only worker-1, writing through a null pointer. The history\n"
        "shows why: the reaper closed bob's session while his request waited for the database.\n\n"
    )
    return program, core


def run(host: Host, arguments: SimpleNamespace) -> None:
    if arguments.keep is None:
        with tempfile.TemporaryDirectory() as directory:
            _show(host, Path(directory))
        host.write("To open the core in a debugger, keep it: flightrec demo --keep DIR\n")
        return
    try:
        Path(arguments.keep).mkdir(parents=True, exist_ok=True)
        program, core = (shlex.quote(str(path)) for path in _show(host, Path(arguments.keep)))
    except OSError as error:
        raise FlightrecError(
            f"cannot write in {arguments.keep} ({error.strerror}): name another directory"
        ) from None
    command = "flightrec" if shutil.which("flightrec") else shlex.quote(sys.argv[0])
    host.write(
        "The debuggers read the same core:\n"
        f"    {command} gdb {program} {core} -ex 'fr-dump MAIN'\n"
        f"    {command} lldb {program} -c {core} -o 'fr dump MAIN'\n"
    )


VERB = Verb(
    run,
    flags=(
        Flag(
            ("--keep",),
            "leave the source, the program and its core in DIR",
            "DIR",
            completes=Completes.FILES,
        ),
    ),
    examples=(("", "watch it"), ("--keep demo", "and keep the core, to open it in a debugger")),
    where=Where.SHELL,
)
