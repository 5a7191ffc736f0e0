"""Sanitizers and valgrind, on the library itself and around it in a user's program."""

import shutil

from soak import PROGRAMS, storm
from support import Toolchain, build_library, tool

SANITIZERS = ("address,undefined", "thread")
COMPILERS = ("gcc", "clang")


def _assert_clean(result):
    reports = [line for line in result.stderr.splitlines() if not line.startswith("[")]
    report = "\n".join(reports)
    complained = any(word in report for word in ("Sanitizer", "runtime error", "=="))
    assert not result.failed and not complained, f"status {result.returncode}\n{report[:6000]}"


def _check(lab, command, fault, report):
    # Older sanitizers cannot start where addresses are very random.
    command = [tool("setarch"), "-R", *command]
    for env in ({}, {"FLIGHTREC_DIR": lab.directory / "rings"}):
        _assert_clean(lab.run(*command, env=env, check=False, timeout=240))
    planted = lab.run(*command, fault, check=False)
    assert report in planted.stderr, f"the program's own {fault} went unnoticed"


def sanitize(lab, compiler, sanitizer, *, library_too, **options):
    """Without `library_too`, the library is the ordinary one that is installed."""
    source = PROGRAMS / "sanitized.c"
    if library_too:
        program = lab.compile(source, compiler=compiler, sanitize=sanitizer, **options)
    else:
        command = Toolchain(compiler, sanitize=sanitizer).command()
        library = [build_library().static()]
        program = lab.compile(
            source, compiler=compiler, flags=command[1:], link=None, libraries=library
        )
    if sanitizer == "thread":
        _check(lab, [program], "race", "data race")
    else:
        _check(lab, [program], "overflow", "heap-buffer-overflow")


def sanitize_storm(lab, compiler, sanitizer, *, records, seed, **options):
    """Half of the records are taken while incidents are saved."""
    options.update(compiler=compiler, sanitize=sanitizer)
    program, plugin = storm.build(lab, "-DROUNDS_PER_FORK=3", **options)
    command = [tool("setarch"), "-R", program, records // 2, 1024, seed, plugin]
    for env in ({}, storm.VARIANTS["with incidents"].env):
        _assert_clean(lab.run(*command, env=env, check=False, timeout=600))
    shutil.rmtree(lab.directory / storm.INCIDENTS, ignore_errors=True)


def valgrind(lab):
    program = lab.compile(PROGRAMS / "sanitized.c")
    options = ("--quiet", "--error-exitcode=9", "--leak-check=full", "--fair-sched=try")
    _check(lab, [tool("valgrind"), *options, program], "overflow", "Invalid read")
