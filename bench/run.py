"""Runs the cases in bench/cases, or those named, and prints what was measured."""

from __future__ import annotations

import argparse
import json
import runpy
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parent / "py"), str(HERE.parent / "tests")]

from harness import Bench  # noqa: E402

from support.lab import Lab  # noqa: E402

#: The headline comes first.
FIRST = ("recording", "reading")


def main() -> None:
    cases = {path.stem: path for path in sorted((HERE / "cases").glob("[!_]*.py"))}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no case is called {', '.join(unknown)}: there are {', '.join(cases)}")
    bench = Bench(None, arguments.rounds)
    for name in arguments.cases or sorted(cases, key=lambda name: (*FIRST, name).index(name)):
        with tempfile.TemporaryDirectory(prefix="flightrec-") as directory, Lab(directory) as lab:
            bench.lab = lab
            runpy.run_path(str(cases[name]))["run"](bench)
    if arguments.json:
        arguments.json.write_text(json.dumps(bench.results, indent=1) + "\n")
    missed = [result for result in bench.results if not result["met"]]
    print(f"\nTargets missed: {len(missed)} of {sum(bool(r['targets']) for r in bench.results)}")
    for result in missed:
        print(f"  {result['title']}: {result['name']}")


if __name__ == "__main__":
    main()
