"""What `trace` says."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from flightrec.base.escaping import escape
from flightrec.base.levels import least_traced_level
from flightrec.control.tracing import builtins
from flightrec.control.tracing.plan import Action, Step
from flightrec.history.model import Tweak
from flightrec.report.output.columns import aligned
from flightrec.target import proc

if TYPE_CHECKING:
    from flightrec.control.tracing.live import Change, Outcome
    from flightrec.history.base import History
    from flightrec.target import Memory

Row = tuple[str, str]


def of_outcome(outcome: Outcome, history: History, memory: Memory) -> str:
    word_size = history.process.word_size
    rows = list(dict.fromkeys(_change_row(change, word_size) for change in outcome.changes))
    rows += [("pending", f"{step.item.text} (until the next record)") for step in outcome.queued]
    text = aligned(rows) + of_names(outcome.named)
    if outcome.named:
        text += "The original library cannot be asked for channels, so these are only names.\n"
    return text + how_to_watch(outcome.queued, _share_variable(memory))


def of_names(steps: Sequence[Step]) -> str:
    return aligned(
        [(name, _named(step.item.names)) for step in steps for name in sorted(step.recorders)]
    )


def in_force(history: History, names: Mapping[str, Sequence[str]]) -> list[Row]:
    """Recorders that do more or less than record, the program's tweaks, and changed built-ins."""
    word_size = history.process.word_size
    rows = []
    for recorder in history.recorders:
        labels = names.get(recorder.name, recorder.argument_names)
        states = [_state(recorder.trace, word_size)] if recorder.trace and recorder.loaded else []
        states += [_named(labels)] if labels else []
        if states:
            rows.append((recorder.name, ", ".join(states)))
    defaults = builtins.tweak_defaults(word_size)
    rows += [
        (tweak.name, f"= {tweak.value}")
        for tweak in history.tweaks
        if tweak.value != defaults.get(tweak.name)
    ]
    return list(dict.fromkeys(rows))


def _state(trace: int, word_size: int) -> str:
    if level := least_traced_level(trace):
        return f"traced from {level} up"
    states = {0: "recorded", 1: "traced", -1: "suspended"}
    states[builtins.exported_only(word_size)] = "exported"
    return states.get(trace, f"traced at {trace}")


def _named(labels: Sequence[str]) -> str:
    return f"arguments named {','.join(labels)}" if labels else "arguments not named"


def _change_row(change: Change, word_size: int) -> Row:
    if isinstance(change.subject, Tweak):
        new, old = f"= {change.new}", str(change.old)
    else:
        new, old = _state(change.new, word_size), _state(change.old, word_size)
    remark = "unchanged" if change.old == change.new else f"was {old}"
    return change.subject.name, f"{new} ({remark})"


def how_to_watch(steps: Sequence[Step], share: str | None = None) -> str:
    """The command that plots the steps' channels, if they export any."""
    channels = [
        f"{recorder}/{name}" if len(step.recorders) > 1 else name
        for step in steps
        if step.action is Action.EXPORT
        for recorder in sorted(step.recorders)
        for name in step.item.names
        if name
    ]
    if not channels:
        return ""
    given = [
        s.item.value for s in steps if s.action is Action.COMMAND and s.item.keyword == "share"
    ]
    share = given[-1] if given else share
    setting = f"RECORDER_SHARE={shlex.quote(share)} " if share else ""
    return escape(f"To watch: {setting}flightrec scope {shlex.join(channels)}") + "\n"


def _share_variable(memory: Memory) -> str | None:
    variables = proc.contents(f"/proc/{memory.pid}/environ").decode(errors="replace").split("\0")
    values = (variable.partition("=") for variable in variables)
    return next((value for name, _, value in values if name == "RECORDER_SHARE"), None)
