"""One thread's states over some time, and how they divide among its calls or spans."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from flightrec.history.model import Record, thread_of
from flightrec.history.spans import SpanStacks
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.thread_states import ThreadStates
from flightrec.report.output.json_lines import Plain

PARTS = ("running_ns", "preempted_ns", "blocked_ns", "unknown_ns")


class Times:
    def __init__(self, states: ThreadStates, thread: int, start_ns: int, end_ns: int) -> None:
        self.start_ns, self.end_ns = start_ns, end_ns
        self.faults = sorted(states.faults(thread, start_ns, end_ns)) if states.recorded else []
        periods = list(states.periods(thread, start_ns, end_ns))
        self._starts = [each.start_ns for each in periods]
        self._parts = [f"{each.state.value}_ns" for each in periods]
        lengths = [each.end_ns - each.start_ns for each in periods]
        self._sums = {
            part: [0, *accumulate(n * (own == part) for n, own in zip(lengths, self._parts))]
            for part in PARTS
        }

    def parts(self, start_ns: int, end_ns: int) -> Counter[str]:
        """Of what lies between those two times, and its "page_faults"."""
        start_ns, end_ns = max(start_ns, self.start_ns), min(end_ns, self.end_ns)
        found: Counter[str] = Counter()
        if start_ns < end_ns:
            first, last = (bisect_right(self._starts, each) - 1 for each in (start_ns, end_ns))
            for part, sums in self._sums.items() if first != last else ():
                found[part] = sums[last] - sums[first]
            found[self._parts[first]] -= start_ns - self._starts[first]
            found[self._parts[last]] += end_ns - self._starts[last]
            if faults := self.faults:
                found["page_faults"] = bisect_left(faults, (end_ns,)) - bisect_left(
                    faults, (start_ns,)
                )
        return found


def spelt_out(parts: Counter[str]) -> Plain:
    each_ns = {part: parts[part] for part in PARTS}
    return {"total_ns": sum(each_ns.values()), **each_ns}


def by_innermost(
    marks: Iterable[Record], times: Times, names: AddressNames, known_from_ns: int, home: str | None
) -> list[Plain]:
    """The time spent directly in each function or span of these marked records of one thread.

    The name is None for the time outside them, and for that before `known_from_ns`. `home` is the
    function in which the time both began and ended, if there is one.
    """
    totals: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    totals[None] = times.parts(times.start_ns, known_from_ns)
    for name, parts in _stretches(marks, times, names, max(known_from_ns, times.start_ns), home):
        totals[name].update(parts)
    rows = [
        {"name": name, **spelt_out(parts), "page_faults": parts["page_faults"]}
        for name, parts in totals.items()
    ]
    rows = sorted((row for row in rows if row["total_ns"]), key=lambda row: -row["total_ns"])
    return rows if any(row["name"] for row in rows) else []


def _stretches(
    marks: Iterable[Record], times: Times, names: AddressNames, since_ns: int, home: str | None
) -> Iterator[tuple[str | None, Counter[str]]]:
    stacks = SpanStacks()
    #: Spent in a call that began earlier. Only its exit tells which.
    outside: Counter[str] = Counter()
    inside = None
    for record in marks:
        now_ns = max(record.elapsed_ns, since_ns)
        parts, since_ns = times.parts(since_ns, now_ns), now_ns
        if inside:
            yield inside, parts
        else:
            outside.update(parts)
        stack = stacks[thread_of(record)]
        function = names.called_function(record)
        if record.site.mark == ">":
            stack.begin(record)[0].data = function or f"{record.recorder}: {record.site.format}"
        elif not stack.end(record)[0] and not stack.open:
            yield function, outside
            outside, home = Counter(), None
        inside = stack.open[-1].data if stack.open else None
    yield inside or home, times.parts(since_ns, times.end_ns)
    yield None if inside else home, outside
