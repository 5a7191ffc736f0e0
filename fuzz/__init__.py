"""Fuzzers for every parser of ours. Each file in targets/ is one: C for libFuzzer, Python for
atheris. Under a cap on time and memory, an input gets a result or a refusal in one line."""

from pathlib import Path

TARGETS = Path(__file__).resolve().parent / "targets"
#: Of programs/sample.c. Several small samples take less time to read than one that has it all.
PARTS = ("values", "spans", "lanes", "watched")
SECONDS_PER_INPUT = 10
MOST_MEGABYTES = 2048
