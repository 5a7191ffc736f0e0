"""A failed run as a snapshot: its history and schedule, with how it ended and what it printed."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.escaping import escape
from flightrec.control.hunting.endings import Ending
from flightrec.history.base import History
from flightrec.stores.snapshot import write_snapshot

if TYPE_CHECKING:
    from flightrec.control.hunting.runs import Scheduled
    from flightrec.control.hunting.search import Failure, Plan

_LINES_SHOWN, _WIDEST = 5, 300
#: A sanitizer's report ends in a legend.
_SANITIZERS_SUMMARY = re.compile(rb"^SUMMARY: \w+Sanitizer: .*", re.MULTILINE)


class Finding(NamedTuple):
    """What `hunt` knows of a run that its history does not."""

    ending: Ending
    number: int
    seed: int
    stdout: bytes
    stderr: bytes


def finding_of(failure: Failure, plan: Plan) -> Finding:
    run = failure.run
    assert run.ending
    return Finding(run.ending, failure.number, plan.seed, run.stdout.end(), run.stderr.end())


def finding_text(finding: Finding) -> str:
    """How the run ended, and its last words."""
    lines = [f"run {finding.number} failed: {finding.ending} (seed {finding.seed})"]
    for printed in (finding.stdout, finding.stderr):
        last = printed.splitlines()[-_LINES_SHOWN:] if b"\0" not in printed else []
        last = _SANITIZERS_SUMMARY.findall(printed)[-1:] or last
        lines += (f"  | {line[:_WIDEST].decode(errors='surrogateescape')}" for line in last)
    return "".join(escape(line.expandtabs()) + "\n" for line in lines)


def save_finding(path: str, process: Scheduled, finding: Finding) -> None:
    history = process.history
    if finding.ending.kind == "signal":  # which a ring file, unlike a core, does not tell
        history.process.fault_signal = finding.ending.number
    history.process.ring_file = None
    facts = {**finding.ending._asdict(), "run": finding.number, "seed": finding.seed}
    more = {"hunt": json.dumps(facts).encode(), "stdout": finding.stdout, "stderr": finding.stderr}
    write_snapshot(path, history, attachments=more)


def read_finding(history: History) -> Finding | None:
    """None unless `hunt` saved this history."""
    attached = history.attachments()
    try:
        facts = json.loads(attached["hunt"])
        ending = Ending(str(facts["kind"]), int(facts["number"]))
        numbers = int(facts["run"]), int(facts["seed"])
        return Finding(ending, *numbers, attached.get("stdout", b""), attached.get("stderr", b""))
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        return None
