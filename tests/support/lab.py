"""A directory in which a test builds programs, runs them and reads them.

    def test_dump(lab, front_end):
        program = lab.compile('''
            #include <stdlib.h>
            #include "recorder.h"
            RECORDER(MAIN, 8, "");
            int main(void) { record(MAIN, "last words"); abort(); }''')
        dumped = lab.verb(front_end, "dump", "MAIN", core=lab.core(program), program=program)
        assert dumped.lines[0].endswith("MAIN: last words")

Whatever runs something takes `env` (changes to `support.environment()`), and fails the test if
that thing fails, unless `check=False`.
"""

from __future__ import annotations

import itertools
import os
import shlex
import sys
import tempfile
from pathlib import Path

from flightrec.setup.cores import kernel_writes_cores_here
from support import debuggers
from support.library import WARNINGS, Toolchain, build_library, include_flags
from support.processes import ROOT, Running, command_directory, run, tool

PROGRAMS = ROOT / "tests" / "programs"


class Lab:
    #: Set where every program is emulated: see support.foreign.
    arch = None

    def __init__(self, directory):
        self.directory = Path(directory)
        self._numbers = itertools.count(1)
        self._running = []
        self._emulators = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in reversed(self._running):  # a traced process is reaped only after its tracer
            running.kill()

    def _fresh(self, stem):
        return self.directory / f"{stem}{next(self._numbers)}"

    # ------------------------------------------------------------ programs

    def compile(
        self,
        *sources,
        name=None,
        cxx=False,
        flags=(),
        link="static",
        tracers=(),
        libraries=(),
        plugin=False,
        compiler="gcc",
        arch=None,
        dynamic=False,
        sanitize=None,
        library_flags=(),
        check=True,
    ):
        """Builds a program with -O1 -g -Wall -Wextra, and returns its path.

        sources: each is source text (it has a newline or a brace; the first is written to
            NAME.c), a file name in tests/programs, or a Path. `cxx` compiles text as C++.
        flags: more options, such as "-O0", "-static", "-s" or "-Werror".
        link: libflightrec as "static" or "shared", or None for no library.
        tracers: NAMEs of libflightrec-NAME to link in the same way.
        libraries: words for the end of the command line.
        plugin: build a shared object.
        compiler, arch, sanitize, library_flags: see Toolchain. Programs for another arch are
            static unless `dynamic` or link="shared", and `run` and `start` emulate them.
        check: if false, return the compiler's Result instead of the path.
        """
        output = self.directory / name if name else self._fresh("program")
        files = [self._source(text, output, index, cxx) for index, text in enumerate(sources)]
        cxx = cxx or any(file.suffix in (".cc", ".cpp") for file in files)
        toolchain = self._toolchain(compiler, arch, sanitize, tuple(library_flags))
        words = [*toolchain.command(cxx), "-O1", "-g", "-pthread", *WARNINGS, *include_flags()]
        words += ["-iquote", PROGRAMS, *(["-shared", "-fPIC"] if plugin else [])]
        words += ["-static"] if arch and link != "shared" and not (plugin or dynamic) else []
        words += [*flags, *files, "-o", output, *libraries]
        if link:
            library = build_library(toolchain)
            file_of = {"static": library.static, "shared": library.shared}[link]
            words += [*(file_of(f"flightrec-{tracer}") for tracer in tracers), file_of()]
            words += [f"-Wl,-rpath,{library.directory}"] if link == "shared" else []
        result = run([*words, "-ldl", "-lm"], cwd=self.directory, check=check)
        if arch:
            emulator = tool("qemu-" + arch.replace("i686", "i386"))
            root = f"/usr/{arch}-linux-gnu"
            # Else the cross loader may take the host's 32-bit libc, with which threads hang.
            self._emulators[output] = [emulator, "-L", root, "-E", f"LD_LIBRARY_PATH={root}/lib"]
        return output if check else result

    def _toolchain(self, *choices):
        return Toolchain(*choices)

    def _source(self, source, output, index, cxx):
        if isinstance(source, Path) or not ("\n" in source or "{" in source):
            return PROGRAMS / source
        path = output.with_name(
            f"{output.stem}{f'_{index}' if index else ''}.{'cpp' if cxx else 'c'}"
        )
        path.write_text(source + "\n", errors="surrogateescape")
        return path

    def command(self, program, args=()):
        """The words that run a program, under its emulator if it needs one."""
        return [*self._emulators.get(program, ()), program, *args]

    def run(self, program, *args, **options):
        """Runs any program to its end: a Result. Options: env, input, check, timeout, cwd."""
        return run(self.command(program, args), **{"cwd": self.directory, **options})

    def start(self, program, *args, ready="ready", **options):
        """Starts a program and waits until it has printed, and flushed, `ready`: a Running.

        With ready=None it does not wait. The program is killed when the test ends.
        """
        options = {"cwd": self.directory, **options}
        running = Running(self.command(program, args), self._fresh("log"), **options)
        self._running.append(running)
        if ready:
            running.wait_for(ready)
        return running

    # ------------------------------------------------------------ cores

    def crash(self, program, *args, env=None):
        """Runs a native program that dies of a signal: the path of its core, and its Result.

        The core is the kernel's, or GDB's where the kernel sends cores elsewhere.
        """
        core = self._fresh("crash").with_suffix(".core")
        if not kernel_writes_cores_here():
            return core, self._crash_in_gdb(core, program, args, env)
        with tempfile.TemporaryDirectory(dir=self.directory) as directory:
            result = run([program, *args], cwd=directory, env=env, check=False, cores=True)
            for path in Path(directory).iterdir():
                path.rename(core if _is_core(path) else self.directory / path.name)
        assert core.exists(), f"{program} left no core: {result}"
        return core, result

    def _crash_in_gdb(self, core, program, args, env):
        out, err = core.with_suffix(".out"), core.with_suffix(".err")
        redirected = shlex.join(map(str, args)) + f" >'{out}' 2>'{err}'"
        transcript = self.gdb(
            f"source {Path(__file__).with_name('inside_gdb.py')}",
            f"python run_until_fatal_signal({redirected!r}, {str(core)!r})",
            program=program,
            env=env,
            load=False,
        )
        number = int(transcript[-1].lines[-1])
        texts = (path.read_text(errors="surrogateescape") for path in (out, err))
        return debuggers.Result(*texts, -number, str(program))

    def core(self, program, *args, env=None):
        """The core of a program that dies of a signal."""
        return self.crash(program, *args, env=env)[0]

    def gcore(self, running):
        """A core that GDB takes of a Running program, which goes on."""
        core = self._fresh("gcore").with_suffix(".core")
        self.gdb(f"gcore {core}", pid=running.pid, load=False)
        return core

    # ------------------------------------------------------------ front ends

    def flightrec(self, *args, **options):
        """Runs the checkout's `flightrec`: a Result. Options are those of `run`."""
        if args and args[0] in ("config", "demo", "doctor", "hunt", "replay", "run"):
            build_library()
        return self.run(command_directory() / "flightrec", *args, **options)

    def debug(
        self,
        debugger,
        *commands,
        program=None,
        core=None,
        pid=None,
        args=(),
        load=True,
        executable=None,
        check=True,
        **options,
    ):
        """Runs commands in "gdb" or "lldb": a Transcript, whose item N is command N's Result.

        A failed command does not stop the later ones. No init file is read; `load` loads our
        commands. `executable` names another debugger, such as gdb-multiarch. "fr-VERB" at the
        start of a command becomes "fr VERB" for LLDB. A GDB command may have several lines.
        """
        if debugger == "lldb":
            commands = [f"fr {c[3:]}" if c.startswith("fr-") else c for c in commands]
        # As `flightrec gdb` says it, so that the commands find pyelftools.
        options["env"] = {"FLIGHTREC_PYTHON": sys.executable, **(options.get("env") or {})}
        transcript = {"gdb": debuggers.run_gdb, "lldb": debuggers.run_lldb}[debugger](
            list(commands),
            program=program,
            core=core,
            pid=pid,
            args=args,
            load=load,
            executable=executable,
            **{"cwd": self.directory, **options},
        )
        return transcript.check() if check else transcript

    def gdb(self, *commands, **options):
        return self.debug("gdb", *commands, **options)

    def lldb(self, *commands, **options):
        return self.debug("lldb", *commands, **options)

    def verb(self, front_end, verb, *args, core=None, pid=None, program=None, **options):
        """Runs one verb on a core or a process in "gdb", "lldb" or "shell": its Result."""
        args = [os.fspath(word) if isinstance(word, Path) else str(word) for word in args]
        if front_end == "shell":
            return self.flightrec(verb, core or pid, *args, **options)
        command = " ".join([debuggers.spell(front_end, verb), *map(_quoted, args)])
        return self.debug(front_end, command, core=core, pid=pid, program=program, **options)[0]


def _is_core(path):
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(18)
    return head[:4] == b"\x7fELF" and head[16:] in (b"\4\0", b"\0\4")


def _quoted(word):
    """As one word of our commands in a debugger, where a backslash is literal."""
    if word and not any(character in word for character in " \t'\""):
        return word
    return f'"{word}"' if "'" in word else f"'{word}'"
