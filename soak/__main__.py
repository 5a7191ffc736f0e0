"""Runs the long forms that are named, or the usual ones, in turn, and prints their figures."""

import argparse
import random
import shutil
import sys
import time
import traceback

from soak import checkers, installing, kills, model, platforms, races, stepping, storm
from support import ROOT, Lab


def _stepping(lab, seed, share):
    for case in stepping.CASES:
        most_stops = None if share >= 1 else max(int(1000 * share), 1)
        yield case, stepping.run(lab, case, seed=seed, most_stops=most_stops)


def _storm(lab, seed, share):
    built = storm.build(lab)
    for name, variant in storm.VARIANTS.items():
        yield name, storm.run(lab, built, variant, records=int(variant.records * share), seed=seed)


def _writer_kills(lab, seed, share):
    yield "writers", kills.kill_writers(lab, kills=int(1000 * share), seed=seed)


def _spooler_kills(lab, seed, share):
    yield "spoolers", kills.kill_spoolers(lab, kills=int(250 * share), seed=seed)


def _checkers(lab, seed, share):
    records = int(2e6 * share)
    for compiler in checkers.COMPILERS:
        for sanitizer in checkers.SANITIZERS:
            for library_too in (False, True):
                checkers.sanitize(lab, compiler, sanitizer, library_too=library_too)
            checkers.sanitize_storm(lab, compiler, sanitizer, records=records, seed=seed)
            yield f"{compiler} {sanitizer}", {"records of the storm": records, "reports": 0}
    checkers.valgrind(lab)
    yield "valgrind", {"reports": 0}


def _model(lab, seed, share):
    for lane in model.WEAKENINGS:
        yield f"{lane.lower()} lane", model.check(lab, lane, records=3 if share >= 1 else 2)


def _race(name):
    return lambda lab, seed, share: [("found", races.measure(lab, name, seed=seed, share=share))]


def _platform(check, *arguments):
    return lambda lab, seed, share: [check(lab, *arguments)]


USUAL_PARTS = {
    "stepping": _stepping,
    "storm": _storm,
    "writer-kills": _writer_kills,
    "spooler-kills": _spooler_kills,
    "checkers": _checkers,
    "model": _model,
}
PARTS = {
    **USUAL_PARTS,
    **{name: _race(name) for name in races.BUGS},
    **{name: _platform(installing.with_libc, name) for name in installing.LIBCS},
    "wheel": _platform(installing.from_wheel),
    "debian-12": _platform(installing.on_debian, "bookworm"),
    "debian-13": _platform(installing.on_debian, "trixie"),
    "default-lldb": _platform(platforms.default_lldb),
    **{f"lldb-{version}": _platform(platforms.older_lldb, version) for version in (14, 15, 16)},
    "old-gdb": _platform(platforms.gdb_with_old_python),
    "newest-debuggers": _platform(platforms.newest_debuggers),
    "oldest-python": _platform(platforms.oldest_python),
    "not-root": _platform(platforms.not_root),
}


def run_part(name, seed, share):
    """Whether it passed. If not, its directory stays."""
    directory = ROOT / "build" / "soak" / name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    started = time.monotonic()
    try:
        with Lab(directory) as lab:
            for label, figures in PARTS[name](lab, seed, share):
                shown = ", ".join(f"{count:,} {what}" for what, count in figures.items())
                print(f"{name}, {label}: {shown}", flush=True)
    except AssertionError:
        print(f"{name} FAILED; see {directory}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"{name} passed in {time.monotonic() - started:.0f} s", flush=True)
    shutil.rmtree(directory)
    return True


def main():
    parser = argparse.ArgumentParser("make soak ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--share", type=float, default=1, help="of the usual length, as 0.1 or 4")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 30))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}: choose among {', '.join(PARTS)}")
    print(f"seed {arguments.seed}", flush=True)
    names = arguments.parts or USUAL_PARTS
    passed = [run_part(name, arguments.seed, arguments.share) for name in names]
    return int(not all(passed))


sys.exit(main())
