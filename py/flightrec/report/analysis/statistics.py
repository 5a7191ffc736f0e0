"""Counts, rates, silences and the durations of spans, gathered in one pass."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from flightrec.history.base import History
from flightrec.history.batches import Batch, Round, is_constant, picker
from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.report.analysis.bulk import collector_paused
from flightrec.report.analysis.durations import Durations
from flightrec.report.analysis.groups import Groups, Statement, statement_of
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.silences import Silences, Times
from flightrec.report.output.json_lines import Plain


class _Thread:
    def __init__(self, process: Process, number: int | None) -> None:
        self.process, self.number = process, number
        self.count = 0
        self.last_order = self.last_ns = 0
        self.silence_ns = 0
        self.silent_after: int | None = None

    def add(self, taken: Round, places: Sequence[int], times: Times) -> None:
        """Its records in a round."""

        def order(index: int) -> int:
            batch, row = taken.locate(places[index])
            return batch.orders[row]

        if self.count and times.each_ns[0] - self.last_ns > self.silence_ns:
            self.silence_ns, self.silent_after = times.each_ns[0] - self.last_ns, self.last_order
        if times.longest_gap_ns > self.silence_ns:
            self.silence_ns = times.longest_gap_ns
            self.silent_after = order(times.gaps_ns.index(self.silence_ns))
        self.count += len(places)
        self.last_order, self.last_ns = order(-1), times.each_ns[-1]


class Statistics:
    """Takes rounds in order. It lists the `slowest` single spans, and fills `groups`, if given."""

    def __init__(
        self,
        rounds: Iterable[Round],
        names: AddressNames,
        slowest: int = 0,
        groups: Groups | None = None,
        history: History | None = None,
    ) -> None:
        self._history = history
        self._names, self._slowest, self._groups = names, slowest, groups
        self._sites: dict[tuple[RecorderInfo, Site], int] = {}
        self._threads: dict[object, _Thread] = {}
        self._durations = Durations(names, slowest, groups)
        self._silences = Silences()
        self._gather(rounds)

    @collector_paused()
    def _gather(self, rounds: Iterable[Round]) -> None:
        for taken in rounds:
            times = Times.of(taken.in_order(lambda batch: batch.elapsed_ns))
            self._count_sites(taken)
            self._count_threads(taken, times)
            self._silences.add(taken, times)
            if self._groups:
                for batch in taken.batches:
                    self._groups.add_records(batch)
            self._durations.add(taken)

    def _count_sites(self, taken: Round) -> None:
        batches = taken.batches
        if any((batch.origin, batch.site) not in self._sites for batch in batches):
            # Equal counts are listed as they first appear.
            batches = sorted(
                batches, key=lambda b: (b.places[0], 0) if b.places else next(b.keys())
            )
        for batch in batches:
            key = batch.origin, batch.site
            self._sites[key] = self._sites.get(key, 0) + batch.count

    def _count_threads(self, taken: Round, times: Times) -> None:
        indices: dict[tuple[Process, int | None], int] = {}

        def indices_of(batch: Batch) -> list[int]:
            process, threads = batch.origin.process, batch.column("thread")
            if is_constant(threads):
                return [indices.setdefault((process, threads[0]), len(indices))] * batch.count
            own = {each: indices.setdefault((process, each), len(indices)) for each in set(threads)}
            return list(map(own.__getitem__, threads))

        columns = {batch: indices_of(batch) for batch in taken.batches}
        if len(indices) == 1:
            self._thread(*next(iter(indices))).add(taken, range(taken.count), times)
            return
        whose = taken.in_order(columns.__getitem__)
        places = sorted(range(taken.count), key=whose.__getitem__)
        grouped = picker(places)(whose)
        ends = [bisect_right(grouped, index) for index in indices.values()]
        shares = [places[start:end] for start, end in zip([0, *ends], ends)]
        for its, key in sorted(zip(shares, indices)):
            self._thread(*key).add(taken, its, Times.of(picker(its)(times.each_ns)))

    def _thread(self, process: Process, number: int | None) -> _Thread:
        if (process, number) not in self._threads:
            self._threads[process, number] = _Thread(process, number)
        return self._threads[process, number]

    def summary(self) -> Plain:
        """What `stats --format json` prints."""
        first, latest = self._silences.first, self._silences.latest
        period_ns = latest.elapsed_ns - first.elapsed_ns if first and latest else 0

        def counted(count: int) -> Plain:
            return {"count": count, "rate": count * 1e9 / period_ns if period_ns else None}

        recorders: Counter[str] = Counter()
        sites: Counter[Statement] = Counter()
        for (origin, site), count in self._sites.items():
            recorders[origin.name] += count
            sites[statement_of(origin, site)] += count
        threads = sorted(self._threads.values(), key=lambda each: -each.count)
        return {
            **counted(sum(self._sites.values())),
            "period_ns": period_ns,
            "recorders": [{"recorder": r, **counted(n)} for r, n in recorders.most_common()],
            "sites": [{**site._asdict(), **counted(n)} for site, n in sites.most_common()],
            "threads": [{**_thread(thread), **counted(thread.count)} for thread in threads],
            "silences": [_silence(*each, self._names) for each in self._silences.longest],
            **self._durations.summary(),
            **self._asked_for(),
        }

    def _asked_for(self) -> Plain:
        more: Plain = {"by": self._groups.summary()} if self._groups else {}
        if self._slowest:
            more["slowest"] = self._durations.slowest()
            more["still_open"] = self._durations.still_open(self._silences.latest, self._history)
        return more


def _thread(thread: _Thread) -> Plain:
    return {
        "pid": thread.process.pid_at(thread.last_order, thread.number),
        "thread": thread.number,
        "name": None if thread.number is None else thread.process.thread_names.get(thread.number),
        "longest_silence_ns": thread.silence_ns or None,
        "silent_after_order": thread.silent_after,
    }


def _silence(before: Record, after: Record, names: AddressNames) -> Plain:
    return {
        "duration_ns": after.elapsed_ns - before.elapsed_ns,
        "after_order": before.order,
        "until_order": after.order,
        "after_suborder": before.suborder,
        "until_suborder": after.suborder,
        "thread": before.thread,
        "elapsed": before.elapsed_ns / 1e9,
        "recorder": before.recorder,
        "message": names.message(before),
    }
