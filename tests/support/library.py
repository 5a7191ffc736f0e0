"""Builds the C libraries from the checkout: incrementally, once for all test processes.

The default toolchain builds into build/lib, where `flightrec` finds it when it runs from the
checkout. Each other one has a directory in build/toolchains.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support.processes import BUILD, ROOT, run, tool

NATIVE = ROOT / "native"
ABI_VERSION = re.search(r"set\(abi_version (\d+)\)", (ROOT / "CMakeLists.txt").read_text())[1]
WARNINGS = ("-Wall", "-Wextra")
_LIBRARY_FLAGS = ("-std=gnu11", "-O2", "-g", "-fPIC", "-fno-plt", "-pthread", *WARNINGS)


@dataclass(frozen=True)
class Toolchain:
    """How the library and a program are both compiled."""

    compiler: str = "gcc"  # or "clang"
    arch: str | None = None  # "i686", "aarch64" or "s390x": Debian's cross gcc
    sanitize: str | None = None  # as for -fsanitize=
    flags: tuple[str, ...] = ()

    def command(self, cxx=False):
        name = {"gcc": "g++", "clang": "clang++"}[self.compiler] if cxx else self.compiler
        prefix = f"{self.arch}-linux-gnu-" if self.arch else ""
        sanitizer = [f"-fsanitize={self.sanitize}", "-fno-sanitize-recover=all"]
        return [tool(prefix + name), *(sanitizer if self.sanitize else ()), *self.flags]

    @property
    def directory(self):
        if self == Toolchain():
            return BUILD
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:8]
        words = filter(None, (self.compiler, self.arch, self.sanitize, digest))
        return BUILD / "toolchains" / "-".join(words).replace(",", "-")


@dataclass(frozen=True)
class Library:
    """libflightrec, and libflightrec-NAME for each directory native/tracers/NAME."""

    directory: Path

    def static(self, name="flightrec"):
        return self.directory / f"lib{name}.a"

    def shared(self, name="flightrec"):
        return self.directory / f"lib{name}.so"


@contextlib.contextmanager
def locked(path):
    """Holds a lock that all test processes honour."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _is_stale(output, inputs):
    try:
        made = output.stat().st_mtime_ns
        return any(Path(path).stat().st_mtime_ns > made for path in inputs)
    except FileNotFoundError:
        return True


def _make(output, command):
    """Runs `command(draft)`, then renames: a program that has the old file mapped keeps it."""
    draft = output.with_name(output.name + ".new")
    output.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    run(command(draft), cwd=ROOT)
    draft.replace(output)


def _compile(toolchain, source):
    output = toolchain.directory / "objects" / source.relative_to(NATIVE).with_suffix(".o")
    rule = output.with_suffix(".d")
    inputs = rule.read_text().partition(":")[2] if rule.exists() else "unknown"
    paths = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |[^\s\\])+", inputs)]
    if b"__has_include" in source.read_bytes():
        paths.append(source.parent)  # the compiler lists no file that was absent
    if _is_stale(output, [__file__, *paths]):
        flags = [*_LIBRARY_FLAGS, "-MMD", "-MF", rule, "-MT", "object"]
        _make(output, lambda draft: [*toolchain.command(), *flags, "-c", source, "-o", draft])
    return output


def _build(toolchain, library, name, sources, needs=()):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(functools.partial(_compile, toolchain), sorted(sources)))
    members = toolchain.directory / "objects" / f"{name}.members"
    listing = "\n".join(map(str, objects))
    if not members.exists() or members.read_text() != listing:
        members.write_text(listing)
    static, shared = library.static(name), library.shared(name)
    soname = shared.with_name(f"{shared.name}.{ABI_VERSION}")
    if _is_stale(static, [members, *objects]):
        archiver = tool(f"{toolchain.arch}-linux-gnu-ar" if toolchain.arch else "ar")
        _make(static, lambda draft: [archiver, "rcs", draft, *objects])
    if _is_stale(shared, [members, *objects, *needs]):
        link = [*toolchain.command(), "-shared", "-pthread", *objects, *needs, "-ldl"]
        link += [f"-Wl,-soname,{soname.name}", "-Wl,-z,nodelete,-z,now"]
        link += ["-Wl,--exclude-libs,libflightrec.a"]
        _make(shared, lambda draft: [*link, "-o", draft])
    _link(soname, shared)


def _link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.unlink(missing_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))


def library_sources():
    """Those of libflightrec. The tracers lie one folder deeper."""
    return [*NATIVE.glob("*.c"), *NATIVE.glob("*/*.c")]


@functools.cache
def include_flags():
    """Finds the public headers in every spelling, and private ones as "folder/name.h"."""
    include = BUILD / "include"
    with locked(BUILD / "include.lock"):
        for header in (NATIVE / "include").glob("*.h*"):
            _link(include / "recorder" / header.name, header)
        _link(include / "common" / "recorder", include / "recorder")
    return ["-iquote", str(NATIVE), f"-I{include / 'recorder'}", f"-I{include}"]


@functools.cache
def build_library(toolchain=Toolchain()):
    """The libraries, up to date with the sources."""
    include_flags()
    library = Library(toolchain.directory / "lib")
    with locked(toolchain.directory / "objects" / "lock"):
        _build(toolchain, library, "flightrec", library_sources())
        _link(library.static("recorder"), library.static())
        _link(library.shared("recorder"), library.shared())
        for tracer in sorted({source.parent for source in NATIVE.glob("tracers/*/*.c")}):
            name = f"flightrec-{tracer.name}"
            sources = [*tracer.glob("*.c")]
            if tracer.name == "schedule":  # it is the thread tracer, and more
                sources += NATIVE.glob("tracers/threads/*.c")
            _build(toolchain, library, name, sources, [library.static()])
    return library
