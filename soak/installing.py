"""Installs flightrec as a user would: with other C libraries, from a wheel, on other Debians.

What is downloaded stays in build/systems: remove that to get newer packages.
"""

import os
import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

from support import ROOT, tool
from support.lab import PROGRAMS
from support.processes import BUILD

_HOUR = 3600
_WARNINGS = ("-Wall", "-Wextra", "-Werror")
_LAST_WORDS = "Writing the answer to 1000 at (nil)"
#: Whether each has the waits on a named clock, such as pthread_cond_clockwait.
LIBCS = {"oldest-glibc": False, "newest-glibc": True, "musl": False}


def _compiler_for(lab, libc):
    if libc == "musl":
        return tool("musl-gcc")
    return lab.run("bash", ROOT / ".ci" / "compiler-for", libc, timeout=_HOUR).lines[0]


def copy_checkout(destination):
    left_out = (".git", ".venv*", ".*_cache", "build", "dist", "node_modules", "__pycache__")
    return shutil.copytree(ROOT, destination, ignore=shutil.ignore_patterns(*left_out))


def _new_environment(lab):
    directory = lab.directory / "environment"
    venv.create(directory, symlinks=True)
    packages = Path(
        sysconfig.get_path("platlib", vars=dict.fromkeys(("base", "platbase"), directory))
    )
    return directory / "bin", packages


def _check_demo(lab, command, compiler):
    assert _LAST_WORDS in lab.run(command, "demo", env={"CC": compiler}).stdout


def _check_tracer(lab, command, compiler, library, preload=None):
    """The program sees the same calls with the tracer as without. Returns what it says."""
    build = (compiler, *_WARNINGS, "-pthread", PROGRAMS / "threads_portable.c")
    lab.run(*build, "-ldl", "-o", "plain")
    lab.run(*build, library / "libflightrec-threads.a", library / "libflightrec.a", "-ldl")
    expected = lab.run("./plain").stdout
    shutil.rmtree(lab.directory / "rings", ignore_errors=True)
    if preload:
        traced = lab.run("./plain", env={"LD_PRELOAD": preload, "FLIGHTREC_DIR": "rings"})
    else:
        traced = lab.run(command, "run", "--threads", "--keep", "rings", "--", "./plain")
    assert (traced.stdout, traced.stderr) == (expected, ""), traced
    assert lab.run("./a.out").lines[-1] == "done"
    records = lab.run(command, "dump", "rings").stdout
    for action in ("create", "start", "lock", "unlock", "wait", "signal", "timeout", "join"):
        assert re.search(rf"(?m): \w+ \S+ {action}\b", records), f"no {action} in\n{records}"
    waits = len(re.findall(r"semaphore \S+ timeout", records))
    assert waits == ("has sem_clockwait" in expected), records
    return expected


def with_libc(lab, libc):
    """`pip install`, which runs CMake, and the vendored files. The programs run with that libc."""
    compiler = _compiler_for(lab, libc)
    programs, packages = _new_environment(lab)
    (packages / "tools.pth").write_text(sysconfig.get_path("platlib"))
    install = ("-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-deps", ROOT)
    env = {"CC": compiler, "CFLAGS": " ".join(_WARNINGS)}
    lab.run(programs / "python", *install, env=env, timeout=_HOUR)

    command = programs / "flightrec"
    _check_demo(lab, command, compiler)
    seen = _check_tracer(lab, command, compiler, packages / "flightrec" / "lib")
    assert ("has sem_clockwait" in seen) == LIBCS[libc], seen

    example = ROOT / "examples" / "crash.c"
    lab.run(command, "vendor", "copy")
    ways = {
        "shared": lab.run(command, "config", "--cflags", "--libs", "--shared").stdout.split(),
        "vendored": ["-Icopy", "copy/recorder.c", "copy/recorder_ring.c", "-pthread"],
    }
    for name, words in ways.items():
        lab.run(compiler, *_WARNINGS, example, *words, "-ldl", "-o", name)
        dumped = lab.run(command, "dump", lab.core(lab.directory / name))
        assert dumped.lines[-1].endswith(_LAST_WORDS), dumped
    return seen.partition("\n")[0], {"ways of building": 3 + len(ways)}


def from_wheel(lab):
    """`make wheel`, installed with no compiler on the PATH, and used with three glibcs."""
    lab.run("make", "-C", ROOT, "wheel", f"VENV={sys.prefix}", timeout=_HOUR)
    (wheel,) = (ROOT / "dist").glob("*manylinux_2_28*.whl")
    programs, packages = _new_environment(lab)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    lab.run(*pip, "install", "--only-binary=:all:", wheel, env={"PATH": programs}, timeout=_HOUR)

    command, library = programs / "flightrec", packages / "flightrec" / "lib"
    # `flightrec run` would choose this one if Python itself ran with the old glibc.
    older = library / "glibc-2.28" / "libflightrec-threads.so"
    compilers = {
        _compiler_for(lab, "oldest-glibc"): older,
        tool("gcc"): None,
        _compiler_for(lab, "newest-glibc"): None,
    }
    for compiler, preload in compilers.items():
        _check_demo(lab, command, compiler)
        _check_tracer(lab, command, compiler, library, preload)
    return wheel.name, {"C libraries": len(compilers)}


def on_debian(lab, release):
    """`make demo` on a bare system. GDB, the default LLDB and the shell agree on its core."""
    assert os.geteuid() == 0, "debootstrap and chroot need root"
    root = BUILD / "systems" / release
    if not (root / "ready").exists():
        shutil.rmtree(root, ignore_errors=True)
        bootstrap = (tool("debootstrap"), "--variant=minbase", "--include=make", release, root)
        lab.run(*bootstrap, timeout=_HOUR)
        (root / "ready").touch()
    for setting in ("etc/hosts", "etc/resolv.conf", "etc/pip.conf"):
        if Path("/", setting).exists():
            shutil.copy(Path("/", setting), root / setting)
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", root / "trusted.crt")
    for used in ("flightrec", "root/.lldbinit", "root/.gdbinit"):
        lab.run("rm", "-rf", root / used)
    copy_checkout(root / "flightrec")

    def inside(command):
        # The mounts are this command's own, and end with it.
        enter = (
            'mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" && exec chroot "$0" "$@"'
        )
        path = "PATH=/flightrec/.venv/bin:/usr/sbin:/usr/bin"
        settings = (path, "HOME=/root", "PIP_CERT=/trusted.crt", "DEBIAN_FRONTEND=noninteractive")
        words = ("env", "-i", "LC_ALL=C.UTF-8", *settings, "sh", "-c", f"cd /flightrec; {command}")
        return lab.run("unshare", "--mount", "sh", "-c", enter, root, *words, timeout=_HOUR)

    assert _LAST_WORDS in inside("make demo").stdout
    inside("apt-get install -y -qq --no-install-recommends lldb")
    report = inside("flightrec doctor").stdout
    assert re.search("(?m)^ok +gdb ", report) and re.search("(?m)^ok +lldb ", report), report

    program, core = "build/demo/crash", "build/demo/crash.core"
    lines = inside(f"flightrec dump {core} --threads").stdout
    assert lines.endswith(f"{_LAST_WORDS}\n")
    gdb = f"gdb -batch {program} {core} -ex 'fr-dump --threads'"
    lldb = f"lldb -b {program} -c {core} -o 'fr dump --threads' -o 'fr v'"
    launched = inside(f"flightrec {lldb}")
    assert "Traceback" not in launched.stderr, launched
    inside("flightrec install")
    for result in (launched, inside(lldb), inside(f"flightrec {gdb}"), inside(gdb)):
        assert "".join(re.findall(r"(?m)^\[[\d.]+ .*\n", result.stdout)) == lines, result
    version = inside("lldb --version").lines[0]
    return f"{release}, {version}", {"records alike": lines.count("\n")}
