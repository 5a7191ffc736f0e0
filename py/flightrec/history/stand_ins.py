"""Recorders without records, which carry the counts that no real recorder can.

As they are recorders, every sum, snapshot, spool and merge takes their counts along.
"""

from __future__ import annotations

from flightrec.history.model import Process, RecorderInfo, Tally

#: No C identifier has such brackets.
DESTROYED, UNATTRIBUTED = "<destroyed>", "<unattributed>"
_DESCRIPTIONS = {
    DESTROYED: "Counts the lost records of destroyed recorders",
    UNATTRIBUTED: "Counts the records that reached no recorder",
}


def stand_in(name: str, process: Process) -> RecorderInfo:
    return RecorderInfo(name, _DESCRIPTIONS[name], 0, process, scheme="none", builtin=True)


def is_stand_in(recorder: RecorderInfo, name: str) -> bool:
    return recorder.builtin and recorder.name == name


def stand_ins(process: Process, destroyed: int, unattributed: int) -> dict[RecorderInfo, Tally]:
    """Those that have something to count."""
    tallies = {DESTROYED: Tally(destroyed, 0), UNATTRIBUTED: Tally(unattributed, 0, unattributed)}
    return {stand_in(name, process): tally for name, tally in tallies.items() if tally.written}


def remainder(whole: Tally, known: Tally) -> Tally:
    """What the stand-in for destroyed recorders must count, so that the sum is `whole`."""
    lost = max(whole.written - known.written, 0)
    return Tally(lost, 0, min(max(whole.dropped - known.dropped, 0), lost))
