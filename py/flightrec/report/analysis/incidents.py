"""Why a snapshot was taken, and what became of the other incidents, as `status` says it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from flightrec.base.times.units import format_duration
from flightrec.history.base import History, Window
from flightrec.history.incidents import Incidents
from flightrec.history.model import Record
from flightrec.report.output.json_lines import Plain


def incident_facts(history: History) -> Plain:
    """A directory or a merge has no one cause: each of its snapshots has its own."""
    counts = _counts(history)
    causes = [_cause(each) for each in history.sources if each.process.incident]
    return {
        "incident": causes[0] if len(causes) == 1 else None,
        "incident_causes": causes,
        "incidents": counts and {**counts._asdict(), "skipped": counts.skipped},
    }


def incident_rows(facts: Plain) -> Iterator[tuple[str, str]]:
    for index, cause in enumerate(facts["incident_causes"]):
        yield "" if index else "Saved for:", cause["reason"]
    if counts := facts["incidents"]:
        yield (
            "Incidents:",
            f"{counts['saved']:,} saved in {counts['directory']}, {_skipped(counts)}",
        )
        yield "Rules:", counts["rules"] or ""


def _counts(history: History) -> Incidents | None:
    """Of each process, the latest that any source has."""
    known = [(p.incidents, p.identity) for p in (s.process for s in history.sources) if p.incidents]
    known.sort(key=lambda pair: pair[0].saved + pair[0].skipped)
    latest = list({identity: counts for counts, identity in known}.values())
    if not latest:
        return None
    return latest[-1]._replace(
        saved=sum(each.saved for each in latest),
        too_soon=sum(each.too_soon for each in latest),
        no_room=sum(each.no_room for each in latest),
        failed=sum(each.failed for each in latest),
        error=next((each.error for each in latest if each.error), None),
    )


def _skipped(counts: Plain) -> str:
    error = os.strerror(min(counts["error"], 1 << 16)) if counts["error"] else "no thread saves"
    fates = {
        "too_soon": "too soon after another",
        "no_room": f"beyond the limit of {counts['limit']:,} bytes",
        "failed": f"could not be written: {error}",
    }
    why = "; ".join(f"{counts[fate]:,} {text}" for fate, text in fates.items() if counts[fate])
    return f"{counts['skipped']:,} skipped" + (f" ({why})" if why else "")


def _cause(history: History) -> Plain:
    incident = history.process.incident
    assert incident
    record = _numbered(history, incident.began or incident.order)
    text = f"{record.recorder}: {record.message}" if record else ""
    if incident.began:
        length = format_duration(incident.duration_ns or 0)
        reason = f"{incident.rule}: the span from record {incident.began} to {incident.order} "
        reason += f"took {length}"
        text = text or "its beginning is gone; a larger recorder would have kept it"
    elif incident.rule:
        reason = f"{incident.rule}: record {incident.order}"
    else:
        reason = f"flightrec_incident: record {incident.order}"
        text = record.message.removeprefix("incident: ") if record else ""
    reason += f" ({text})" if text else ""
    return {**incident._asdict(), "pid": history.process.pid, "reason": reason}


def _numbered(history: History, order: int) -> Record | None:
    return history.oldest(Window(first=(order, 0), last=(order, 0)))
