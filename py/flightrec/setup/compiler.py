"""Builds programs against the library, as `flightrec config` tells users to."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from flightrec.base import installation
from flightrec.base.errors import FlightrecError


def compile_flags() -> list[str]:
    return [f"-I{directory}" for directory in installation.include_directories()]


def link_flags(*, shared: bool = False) -> list[str]:
    library = installation.library(shared=shared)
    if shared:
        return [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lflightrec", "-pthread"]
    return [str(library), "-pthread", "-ldl"]


def race_compile_flags() -> list[str]:
    """-Wp hands the option to the compiler proper, so that the sanitizer is not linked."""
    return ["-Wp,-fsanitize=thread", "-fno-omit-frame-pointer"]


def race_link_flags() -> list[str]:
    return [str(installation.library("flightrec-races"))]


def find_compiler() -> list[str]:
    """The command in CC, else the first C compiler on the PATH."""
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise FlightrecError(f"CC is no command ({error}): correct or unset it") from None
    if chosen:
        if not shutil.which(chosen[0]):
            raise FlightrecError(
                f"CC names {chosen[0]!r}, which is no program: correct or unset it"
            )
        return chosen
    for name in ("cc", "gcc", "clang"):
        found = installation.find_tool(name)
        if found:
            return [found]
    raise FlightrecError("there is no C compiler: install one (`apt-get install gcc libc6-dev`)")


def build(source: Path, program: Path) -> None:
    command = [*find_compiler(), "-g", "-O2", *compile_flags(), source.name, *link_flags()]
    done = subprocess.run(
        [*command, "-o", str(program.resolve())],
        cwd=source.parent,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise FlightrecError(
            f"{command[0]} cannot build {source.name} ({cause}): "
            "install the C library's headers (`apt-get install libc6-dev`), or set CC"
        )
