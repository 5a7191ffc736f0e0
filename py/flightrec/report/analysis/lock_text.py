"""A lock report as text."""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import tzinfo

from flightrec.base.escaping import escape
from flightrec.base.phrases import thread_label
from flightrec.base.times.units import format_duration, format_time
from flightrec.report.output.columns import aligned
from flightrec.report.output.json_lines import Plain
from flightrec.report.output.text import seconds

_STUCK = "Deadlock: every thread waits, and none is left to wake another."
_FATES = {
    "exited": "which has ended",
    "cancelled": "which was cancelled",
    "left in the parent": "which the fork left behind",
}


def lock_text(report: Plain, zone: tzinfo | None, is_stuck: bool = False) -> str:
    """With a `zone`, times of day are shown too. `is_stuck` if no wait can end, cycle or not."""
    writer = _Writer(zone)
    parts = [list(writer.deadlock(each)) for each in report["deadlocks"]]
    parts = parts or [[_STUCK if is_stuck else "No deadlock."]]
    explained = {
        (step[role]["thread"], _wanted(step, role)["address"], role)
        for deadlock in report["deadlocks"]
        for step in deadlock["steps"]
        for role in ("waiter", "holder")
        if step[role]
    }
    others = [lock for lock in report["locks"] if not _is_explained(lock, explained)]
    parts += [list(writer.lock(lock)) for lock in others]
    if not report["locks"]:
        parts.append(["No thread holds a lock or waits for anything."])
    texts = ["".join(escape(line) + "\n" for line in part) for part in parts]
    texts += _contended(report["contended"])
    texts += _longest("wait", report["longest_waits"])
    return "\n".join([*texts, *_longest("hold", report["longest_holds"])])


def _wanted(step: Plain, role: str) -> Plain:
    """What a step's waiter or holder is about: a condition's waiter needs its mutex too."""
    wanted: Plain = (role == "holder" and step["waiter"]["mutex"]) or step["lock"]
    return wanted


def _is_explained(lock: Plain, explained: set[tuple[int, str, str]]) -> bool:
    return all(
        (use["thread"], lock["address"], role) in explained
        for role in ("waiter", "holder")
        for use in lock[role + "s"]
    )


class _Writer:
    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone

    def deadlock(self, deadlock: Plain) -> Iterator[str]:
        steps = deadlock["steps"]
        names = [_thread(step["waiter"]) for step in steps]
        yield "Deadlock{}: {}".format(
            ", until a timed wait gives up" if deadlock["times_out"] else "",
            " -> ".join([*names, names[0]]),
        )
        for step in steps:
            waiter, lock = step["waiter"], step["lock"]
            yield ""
            yield from self._use(
                f"  {_thread(waiter)} {_waiting(waiter, lock, named=True)}", waiter
            )
            if holder := step["holder"]:
                what = _object(waiter["mutex"]) if waiter["mutex"] else "it"
                yield from self._use(f"  {_thread(holder)} {_holding(holder, what)}", holder)
            elif writer := step["queued_behind"]:
                yield from self._use(f"  {_thread(writer)} goes first: it waits to write", writer)

    def lock(self, lock: Plain) -> Iterator[str]:
        yield _object(lock) + (f" ({lock['address']})" if lock["name"] else "")
        for holder in lock["holders"]:
            fate = _FATES.get(holder["thread_state"])
            who = f"{_thread(holder)}, {fate}," if fate else _thread(holder)
            yield from self._use(f"  {who} {_holding(holder, 'it')}", holder)
        if lock["kind"] in ("mutex", "rwlock") and not lock["holders"]:
            yield "  no traced thread holds it: it was just released, or another process has it"
        for waiter in lock["waiters"]:
            yield from self._use(
                f"  {_thread(waiter)} {_waiting(waiter, lock, named=False)}", waiter
            )

    def _use(self, sentence: str, use: Plain) -> Iterator[str]:
        moment = [str(use["order"] or "-"), seconds(round(use["elapsed"] * 1e9), 6)]
        if self._zone:
            moment.insert(1, format_time(use["time_ns"], self._zone, 6))
        yield f"{sentence} since [{' '.join(moment)}]"
        yield f"      in {_place(use)}" + (f":  {use['source']}" if use["source"] else "")
        yield from (f"      from {_place(caller)}" for caller in use["callers"])


def _thread(use: Plain) -> str:
    return "thread " + thread_label(use["thread"], use["thread_function"] or use["thread_name"])


def _object(lock: Plain) -> str:
    if "thread" in lock:
        return _thread(lock)
    return f"{lock['kind']} {lock['name'] or lock['address']}"


def _waiting(waiter: Plain, lock: Plain, *, named: bool) -> str:
    action = "join" if lock["kind"] == "thread" else waiter["mode"]
    aim = f"to {action}" if action else "for"
    text = f"waits {aim} {_object(lock) if named else 'it'}"
    if waiter["mutex"]:
        text += f" with {_object(waiter['mutex'])}"
    return text + (", with a time limit," if waiter["timed"] else "")


def _holding(holder: Plain, what: str) -> str:
    mode = {"read": " for reading", "write": " for writing"}.get(holder["mode"], "")
    return f"holds {what}{mode}" + (f" {holder['count']} times" if holder["count"] > 1 else "")


def _place(place: Plain) -> str:
    if place["file"]:
        return f"{place['function']} at {os.path.basename(place['file'])}:{place['line']}"
    module = os.path.basename(place["module"] or "")
    return f"{place['function']}" + ("" if module in place["function"] else f" of {module}")


def _contended(entries: list[Plain]) -> Iterator[str]:
    rows = [
        (
            f"{entry['waits']:,}",
            format_duration(entry["total_ns"]),
            format_duration(entry["longest_ns"]),
            str(entry["longest_order"] or "-"),
            _object(entry),
        )
        for entry in entries
    ]
    if rows:
        heading = ("WAITS", "TOTAL", "LONGEST", "AT ORDER", "LOCK")
        yield "Most contended, by finished waits:\n" + aligned([heading, *rows], range(4))


def _longest(what: str, spells: list[Plain]) -> Iterator[str]:
    rows = [
        (
            format_duration(spell["duration_ns"]),
            str(spell["order"]),
            _object({key: spell[key] for key in ("kind", "name", "address")}),
            _thread(spell).removeprefix("thread "),
            _place(spell),
        )
        for spell in spells
    ]
    if rows:
        heading = (what.upper(), "AT ORDER", "LOCK", "THREAD", "BEGAN IN")
        title = f"Each lock's longest finished {what}, among the kept records:\n"
        yield title + aligned([heading, *rows], range(2))
