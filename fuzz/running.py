"""Builds a target and runs it. Both engines are libFuzzer, and take the same options."""

import os
import re
import shutil
import sys

from fuzz import MOST_MEGABYTES, SECONDS_PER_INPUT, TARGETS
from fuzz.samples import make_samples
from support import ROOT, tool

#: Each target's file, by its name: "formats.c", "times.py".
NAMES = sorted(path.name for path in TARGETS.iterdir() if path.suffix in (".c", ".py"))
COVERAGE_FLAGS = ("-fsanitize=fuzzer-no-link",)


def fuzz(lab, name, *, seed, seconds=0, inputs=-1, guided=True):
    """Its figures; an AssertionError if it finds a fault, whose input stays in the lab.

    Without `guided`, a Python target starts in a fraction of the time, and mutates blindly.
    """
    work = lab.directory / name.replace(".", "_")
    corpus = _start_corpus(lab, name, work)
    options = {
        "seed": seed,
        "runs": inputs,
        "max_total_time": seconds,
        # A Python target limits its own processor time, which a busy machine does not stretch.
        "timeout": SECONDS_PER_INPUT * (20 if name.endswith(".py") else 1),
        "rss_limit_mb": MOST_MEGABYTES,
        "len_control": 0,
        "max_len": 4096 if name == "channel_files.c" else 128,
        "print_final_stats": 1,
        "artifact_prefix": f"{work}/",
    }
    if (words := (TARGETS / name).with_suffix(".dict")).exists():
        options["dict"] = words
    result = lab.run(
        *_command(lab, name, guided),
        *(f"-{option}={value}" for option, value in options.items()),
        corpus,
        cwd=work / "scratch",
        env={
            "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "py"))),
            "PYTHONHASHSEED": seed,
            "RECORDER_SHARE": "share",
        },
        check=False,
        timeout=seconds + 280,
    )
    faults = "".join(path.read_text() for path in sorted(work.glob("fault-*.txt")))
    executed = re.search(r"number_of_executed_units: (\d+)", result.stderr)
    assert not result.failed and not faults, (
        f"{name} found a fault among {executed[1] if executed else 'its'} inputs, which is kept "
        f"in {work}\n{faults}{result.stderr[-6000:] if result.failed else ''}"
    )
    covered = re.findall(r" cov: (\d+)", result.stderr)
    peak = re.search(r"peak_rss_mb: +(\d+)", result.stderr)
    figures = {"inputs": int(executed[1]), "MB at most": int(peak[1])}
    return {**figures, "edges covered": int(covered[-1])} if guided else figures


def _start_corpus(lab, name, work):
    """What earlier runs in this lab found is kept."""
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(work / "scratch", ignore_errors=True)
    (work / "scratch").mkdir()
    for path in work.glob("fault-*"):
        path.unlink()
    (work / "scratch" / "samples").symlink_to(make_samples(lab))
    if name == "channel_files.c":
        sound = (lab.directory / "samples" / "channels").read_bytes()
        (corpus / "sound").write_bytes(sound.rstrip(b"\0") + b"\0\0")
    return corpus


def _command(lab, name, guided):
    if name.endswith(".py"):
        return sys.executable, "-m", "fuzz.under_atheris", name[:-3], int(guided)
    program = lab.compile(
        TARGETS / name,
        name=f"fuzz_{name[:-2]}",
        compiler="clang",
        sanitize="address,undefined",
        library_flags=COVERAGE_FLAGS,
        flags=["-fsanitize=fuzzer"],
    )
    # Older sanitizers cannot start where addresses are very random.
    return tool("setarch"), "-R", program, "-close_fd_mask=3"
