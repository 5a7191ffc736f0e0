"""The explanation in sentences and tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flightrec.base.escaping import escape
from flightrec.base.phrases import counted, thread_label
from flightrec.base.times.units import MICROSECOND, MILLISECOND, MINUTE, SECOND, format_duration
from flightrec.history.numbers import spell_key
from flightrec.report.analysis.explaining.times import PARTS
from flightrec.report.output.columns import aligned, more_rows, top_rows
from flightrec.report.output.json_lines import Plain

#: A part gets a sentence from this share on; or beside much preemption, from the second.
_NOTABLE, _VISIBLE = 0.1, 0.01
_PREEMPTED = "preempted: it could have run, but other work had the processor"
#: A fault takes a microsecond or a few. Any rarer than one in this time, they explain nothing.
_DENSE_FAULTS_NS = 25_000
_FEW_FAULTS = 10
_HEADINGS = {
    "span": "in the span {first}, until {last_order}",
    "unfinished span": "in the span {first}, which has not ended by {end}",
    "left span": "in the span {first}, which has no end: it was left by {last_order}",
    "between": "from {first} to {last}",
    "gap": "from {first} to {last}",
    "to the end": "from {first} to {end}",
}


def sentences_of(data: Plain) -> list[str]:
    """One for each notable part, the largest first."""
    total_ns = data["total_ns"]
    if not total_ns:
        return ["No time passed."]
    clauses = list(_clauses(data))
    # Preemption stretches whatever else was slow, and must not hide it.
    own_ns = total_ns - data["preempted_ns"]
    least_ns = max(_NOTABLE * own_ns, _VISIBLE * total_ns)
    largest, *others = sorted(clauses, key=lambda each: -each[0])
    notable = [
        (ns, text)
        for ns, text in others
        if ns >= (_NOTABLE * total_ns if text == _PREEMPTED else least_ns)
    ]
    return [f"{_share(ns, total_ns)} {text}." for ns, text in (largest, *notable)]


def lines_of(data: Plain, most: int) -> Iterator[str]:
    parts = [
        sentences_of(data),
        [_heading(data), *_summary(data)],
        *(list(_wait(wait, most)) for wait in data["waits"][: most or None]),
        more_rows(len(data["waits"]), most).splitlines(),
        _divided("FUNCTION", data["functions"], most),
        _divided("SPAN", data["spans"], most) if len(data["spans"]) > 1 else [],
        _faults(data["page_faults_by_function"], most),
        _others(data["ran_meanwhile"], most),
        [*_at_the_end(data), *data["unrecorded"]],
    ]
    for number, part in enumerate(filter(None, parts)):
        yield from [""] * bool(number)
        yield from map(escape, part)


def _clauses(data: Plain) -> Iterator[tuple[int, str]]:
    waits = data["waits"]
    blocked_ns, unknown_ns = data["blocked_ns"], data["unknown_ns"]
    for wait in waits:
        blocked_ns -= wait["blocked_ns"]
        unknown_ns -= wait["unknown_ns"]
        # Without the kernel's word, the thread is known to have waited, but not to have slept.
        if wait["unknown_ns"]:
            yield wait["blocked_ns"] + wait["unknown_ns"], f"waiting for {_awaited(wait)}"
        else:
            yield wait["blocked_ns"], f"blocked on {_awaited(wait)}"
    mostly = "" if waits else _where(data, "blocked_ns")
    yield blocked_ns, ("blocked on something else" if waits else "blocked") + mostly
    yield data["preempted_ns"], _PREEMPTED
    yield data["running_ns"], "running" + _doing(data)
    mostly = "" if waits else _where(data, "unknown_ns")
    yield unknown_ns, f"unknown{mostly}: nothing recorded whether it ran"


def _doing(data: Plain) -> str:
    count = data["page_faults"] or 0
    if count >= _FEW_FAULTS and data["running_ns"] < count * _DENSE_FAULTS_NS:
        top = data["page_faults_by_function"][0]
        where = f", mostly in `{top['function']}`" if 2 * top["count"] > count else ""
        if where and top["in_library"]:  # memset says little by itself
            where += _mostly(data["functions"], "page_faults", count).replace(
                ", mostly in", " under"
            )
        return f", with {_fault_count(data)}{where}"
    return _where(data, "running_ns")


def _where(data: Plain, part: str) -> str:
    spans = data.get("spans", ())
    in_span = _mostly(spans, part, data[part]) if len(spans) > 1 else ""
    return _mostly(data["functions"], part, data[part]) or in_span


def _mostly(rows: Sequence[Plain], part: str, whole_ns: int) -> str:
    top = max(rows, key=lambda row: row[part], default=None)
    return (
        f", mostly in `{top['name']}`" if top and top["name"] and 2 * top[part] > whole_ns else ""
    )


def _awaited(wait: Plain) -> str:
    ender, holders = wait["ended_by"], wait["holders"]
    if wait["kind"] == "thread":
        return f"the end of {_thread(ender) if ender else 'a thread'}"
    text = f"the {wait['kind']} `{wait['name'] or wait['address']}`"
    if holders:
        others = f" longest, of {len(holders)}" if len(holders) > 1 else ""
        return f"{text}, which {_thread(holders[0])} held{others}"
    action = {"condition": "signalled", "semaphore": "posted", "barrier": "reached"}
    return (
        f"{text}, until {_thread(ender)} {action.get(wait['kind'], 'released')} it"
        if ender
        else text
    )


def _thread(who: Plain) -> str:
    return f"thread `{who['thread_name']}`" if who["thread_name"] else f"thread {who['thread']}"


def _numbered(who: Plain) -> str:
    return thread_label(who["thread"], who["thread_name"])


def _share(part_ns: int, total_ns: int) -> str:
    """As in "38 of 40 ms"."""
    unit = next((u for u in (SECOND, MILLISECOND, MICROSECOND) if total_ns >= u), 1)
    part = format_duration(part_ns)
    if total_ns < MINUTE and 100 * part_ns >= unit:
        part = f"{float(f'{part_ns / unit:.3g}'):g}"
    return f"{part} of {format_duration(total_ns)}"


def _fault_count(data: Plain) -> str:
    least = "" if data["page_faults_complete"] else "at least "
    return least + counted(data["page_faults"], "page fault")


def _record(record: Plain) -> str:
    number = spell_key((record["order"], record["suborder"]))
    return f"[{number}] {record['recorder']}: {record['message']}"


def _heading(data: Plain) -> str:
    last = data["last"]
    ends = {"last": _record(last), "last_order": f"[{last['order']}]"} if last else {}
    ends["end"] = "the end of the thread" if last else "the end of the history"
    return f"Thread {_numbered(data)}, " + _HEADINGS[data["kind"]].format(
        first=_record(data["first"]), **ends
    )


def _summary(data: Plain) -> list[str]:
    total_ns = data["total_ns"] or 1
    rows = [(p[:-3], format_duration(data[p]), f"{data[p] / total_ns:.0%}") for p in PARTS]
    faults = "page faults unknown" if data["page_faults"] is None else _fault_count(data)
    return [f"  {line}" for line in (*aligned(rows, (1, 2)).splitlines(), faults)]


def _wait(wait: Plain, most: int) -> Iterator[str]:
    what = (
        "a thread's end"
        if wait["kind"] == "thread"
        else f"{wait['kind']} {wait['name'] or wait['address']}"
    )
    times = f" in {wait['count']:,} waits, longest" if wait["count"] > 1 else ","
    waited, since = format_duration(wait["total_ns"]), f"[{wait['order']}] in {wait['place']}"
    yield f"Waited {waited} for {what}{times} from {since}"
    for holder in wait["holders"][: most or None]:
        taken = f", from [{holder['order']}] in {holder['place']}" if holder.get("order") else ""
        held = format_duration(holder["held_ns"])
        yield f"  Thread {_numbered(holder)} held it for {held} of that{taken}"
        if meanwhile := holder.get("meanwhile"):
            yield from (f"    {sentence}" for sentence in sentences_of(meanwhile))
            if earlier := meanwhile["record_count"] - len(meanwhile["records"]):
                yield f"    ({earlier:,} earlier records)"
            yield from (f"    {_record(record)}" for record in meanwhile["records"])
    yield from (f"  {line}" for line in more_rows(len(wait["holders"]), most).splitlines())
    if wait["ended_by"] and not wait["holders"]:
        yield f"  Thread {_numbered(wait['ended_by'])} ended that at [{wait['ended_by']['order']}]"


def _divided(heading: str, rows: list[Plain], most: int) -> list[str]:
    shown = [part for part in PARTS if any(row[part] for row in rows)]
    cells = [
        [*(format_duration(row[p]) if row[p] else "-" for p in shown), row["name"] or "(elsewhere)"]
        for row in rows
    ]
    headings = [*(part[:-3].upper() for part in shown), f"DIRECTLY IN {heading}"]
    return top_rows(headings, cells, range(len(shown)), most).splitlines()


def _faults(rows: list[Plain], most: int) -> list[str]:
    cells = [(f"{row['count']:,}", row["function"]) for row in rows]
    return top_rows(("PAGE FAULTS", "FUNCTION"), cells, [0], most).splitlines()


def _others(rows: list[Plain], most: int) -> list[str]:
    cells = [(format_duration(row["running_ns"]), _numbered(row)) for row in rows]
    heading = "RAN", "THREAD OF THIS PROCESS, WHILE IT WAS PREEMPTED"
    return top_rows(heading, cells, [0], most).splitlines()


def _at_the_end(data: Plain) -> Iterator[str]:
    if state := data["at_the_end"]:
        yield (
            f"When the history ends, the thread has been {state['state']} for "
            f"{format_duration(state['duration_ns'])}, since second {state['since']:.6f}."
        )
