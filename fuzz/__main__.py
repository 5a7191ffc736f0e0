"""Runs the fuzzers that are named, or all, one after another, and prints their figures."""

import argparse
import random
import sys

from fuzz.running import NAMES, fuzz
from support import ROOT, Lab

_LONGEST_SECONDS = 24 * 3600


def main():
    parser = argparse.ArgumentParser("make fuzz ARGS=", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, help="for each target (30, unless --inputs)")
    parser.add_argument("--inputs", type=int, default=-1, help="for each target")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 30))
    parser.add_argument("--blind", action="store_true", help="Python without coverage: faster")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}: choose among {', '.join(NAMES)}")
    directory = ROOT / "build" / "fuzz"
    directory.mkdir(parents=True, exist_ok=True)
    seconds = arguments.seconds or (30 if arguments.inputs < 0 else _LONGEST_SECONDS)
    print(f"seed {arguments.seed}, at most {seconds} s each", flush=True)
    failures = 0
    with Lab(directory) as lab:
        for name in arguments.targets or NAMES:
            try:
                figures = fuzz(
                    lab,
                    name,
                    seed=arguments.seed,
                    seconds=seconds,
                    inputs=arguments.inputs,
                    guided=not arguments.blind,
                )
                shown = ", ".join(f"{count:,} {what}" for what, count in figures.items())
            except AssertionError as fault:
                failures += 1
                shown = f"FAILED: {fault}"
            print(f"{name}: {shown}", flush=True)
    return int(failures > 0)


sys.exit(main())
