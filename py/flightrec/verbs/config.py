"""Print the flags that build a program against the library.

    cc $(flightrec config --cflags) prog.c $(flightrec config --libs)

Spaces in paths are escaped as pkg-config does it, for a Makefile or `eval`.
"""

from __future__ import annotations

import re
from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.commands.host import Host
from flightrec.commands.verb import Flag, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.base import installation
    from flightrec.setup import compiler, debuggers

    if arguments.shared and not (arguments.libs or arguments.cflags):
        raise UsageError("--shared goes with --libs: try `flightrec config --libs --shared`")
    flags = compiler.compile_flags() if arguments.cflags else []
    if arguments.races:
        alone = not (arguments.cflags or arguments.libs)
        flags += compiler.race_compile_flags() if arguments.cflags or alone else []
        flags += compiler.race_link_flags() if arguments.libs or alone else []
    flags += compiler.link_flags(shared=arguments.shared) if arguments.libs else []
    lines = (
        [" ".join(re.sub(r"([^\w@%+=:,./-])", r"\\\1", flag) for flag in flags)] if flags else []
    )
    if arguments.cmake_dir:
        lines.append(str(installation.cmake_directory()))
    if arguments.pkgconfig_dir:
        lines.append(str(installation.pkgconfig_directory()))
    if arguments.examples_dir:
        lines.append(str(installation.examples_directory()))
    if arguments.load_command:
        lines.append(debuggers.load_command(arguments.load_command))
    if not lines:
        raise UsageError("say what to print: --cflags, --libs, --cmake-dir or --pkgconfig-dir")
    host.write("".join(f"{line}\n" for line in lines))


VERB = Verb(
    run,
    flags=(
        Flag(("--cflags",), "the flags that find the headers"),
        Flag(("--libs",), "the flags that link the static library"),
        Flag(("--shared",), "with --libs: link the shared library instead"),
        Flag(("--races",), "also those with which `hunt` switches threads at loads and stores"),
        Flag(("--cmake-dir",), "the value of flightrec_DIR for CMake's find_package"),
        Flag(("--pkgconfig-dir",), "the directory to put on PKG_CONFIG_PATH"),
        Flag(("--examples-dir",), "the directory that has the manual's example programs"),
        Flag(
            ("--load-command",),
            "what to type in that debugger to load the commands",
            "DEBUGGER",
            choices=("gdb", "lldb"),
        ),
    ),
    examples=(
        ("--cflags --libs", "all that a program needs, to put after its source files"),
        ("--libs --shared", "link the shared library"),
        ("--cflags --libs --races", "for `hunt` to find races between plain loads and stores"),
    ),
    where=Where.SHELL,
)
