"""A log as a history. Opening it counts its lines; a block's records are made when wanted."""

from __future__ import annotations

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, takewhile

from flightrec.base.errors import FlightrecError
from flightrec.base.levels import LEVELS
from flightrec.base.times.units import MINUTE, SECOND, format_duration
from flightrec.base.times.zones import zone_named
from flightrec.base.values import Text
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import TEXT_LOG, Key, Process, Record, RecorderInfo, Site, Tally
from flightrec.stores.logs.dating import Dater, Dating, Mark, assumptions, marks_in
from flightrec.stores.logs.files import Block, LogFile
from flightrec.stores.logs.forms import Form, Learner
from flightrec.stores.logs.hints import LogHints, hint_for
from flightrec.stores.logs.messages import level_of, said_by_glog, said_in_json
from flightrec.stores.logs.rotation import unrotated
from flightrec.target import Progress

#: The forms of a log are learned from the first lines of so many of its blocks.
_SAMPLED_BLOCKS, _SAMPLED_LINES = 8, 300
#: What the last of so many decimals covers.
_WIDTHS = [10 ** (9 - decimals) for decimals in range(10)]
_NO_TIMES = (
    "its lines have no time, such as 2026-04-29 16:23:26; give a log that has, a core, a snapshot, "
    "a ring file or a process id"
)
_JSON_LIST = re.compile(r'\s*\[\s*(?:\{\s*(?:$|".*\}\s*[],]\s*$)|$)')
_JSON_KEY = re.compile(r'"([^"]+)" *: *"?$')


class NoTimesError(FlightrecError):
    """A text that is no log. The message is the reason alone."""


class LogHistory(History):
    #: In a timeline, no line may be placed before the one above, even if that is in another block.
    is_merged = False
    _dating: Dating
    _first_lines: list[int]

    def __init__(self, paths: Sequence[str], hints: LogHints, progress: Progress | None) -> None:
        """Several `paths` are the parts of a rotated log, the oldest first."""
        self.paths, self.tweaks, self.notes = paths, (), []
        self._files: list[LogFile] = []
        self._blocks: list[Block] = []
        self._openings: list[Mark | None] = []
        self._learner = Learner()
        self._forms = self._learner.forms
        self._sites: dict[LogFile, dict[tuple[int, bool], Site]] = {}
        self._counted: list[int] = []
        self._is_in_order = True
        #: The latest time in each block that has been read.
        self._latest: dict[int, int] = {}
        self._records = lru_cache(maxsize=8)(self._read_records)
        try:
            for path in paths:
                self._add(LogFile(path, progress))
            self.describe(hints)
        except BaseException:
            self.close()
            raise

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        if window.recorders is not None and self.recorders[0] not in window.recorders:
            return iter(())
        first, last = window.orders
        start = 0 if first is None else max(bisect_right(self._first_lines, first) - 1, 0)
        stop = None if last is None else bisect_right(self._first_lines, last)
        indices = range(len(self._blocks))[start:stop]

        def part(index: int) -> Sequence[Record]:
            records = self._records(index)
            low = bisect_left(records, window.first) if window.first else 0
            high = len(records) if last is None else bisect_left(records, (last + 1,))
            return records[low:high][:: -1 if reverse else 1]

        return chain.from_iterable(map(part, reversed(indices) if reverse else indices))

    def tally(self, recorder: RecorderInfo) -> Tally:
        """This reads the whole log, once."""
        for index in range(len(self._counted), len(self._blocks)):
            lines = self._blocks[index].lines()
            count = sum(1 for _ in marks_in(lines, 0, self._forms))
            self._counted.append(count + bool(self._orphans(index, lines)))
        return Tally(sum(self._counted), sum(self._counted))

    def time_breaks(self) -> Sequence[Key]:
        return [(line, 0) for line in self._dating.steps]

    def grow(self) -> bool:
        """Takes in the whole lines that were added to its last file; False if there are none."""
        last, file = self._blocks[-1], self._files[-1]
        if last.file is not file or not file.has_grown():
            return False
        blocks = list(file.blocks(last.first_line, last.offset, whole_lines=True))
        if not blocks or blocks[-1].offset + blocks[-1].size <= last.offset + last.size:
            return False
        old, kept = self._dating, len(self._blocks) - 1
        openings = list(map(self._opening_of, blocks))
        new = Dater(blocks, openings, self._forms).walk(old.calendar, old.starts[-1])
        self._blocks[kept:], self._openings[kept:] = blocks, openings
        self._first_lines[kept:] = [block.first_line for block in blocks]
        steps = sorted({*old.steps, *new.steps})
        peaks = old.peaks[:kept] + [max(old.peaks[-1], each) for each in new.peaks]
        self._dating = new._replace(starts=old.starts[:kept] + new.starts, peaks=peaks, steps=steps)
        self._latest.pop(kept, None)
        del self._counted[kept:]
        self._records.cache_clear()
        return True

    def was_replaced(self) -> bool:
        """Whether rotation has begun a new file under its name."""
        return self._files[-1].was_replaced()

    def close(self) -> None:
        for file in self._files:
            file.content.close()

    # ---------------------------------------------------------------- opening

    def _add(self, file: LogFile) -> None:
        self._files.append(file)
        self._sites[file] = {
            (level, is_spelled): Site("%s", file.path, level=level, spells_level=is_spelled)
            for level in range(len(LEVELS) + 1)
            for is_spelled in (False, True)
        }
        last = self._blocks[-1] if self._blocks else None
        blocks = list(file.blocks(last.first_line + len(last.lines()) if last else 1))
        sampled = {*blocks[:: len(blocks) // _SAMPLED_BLOCKS + 1], *blocks[-1:]}
        sample = [line for b in blocks if b in sampled for line in b.lines()[:_SAMPLED_LINES]]
        if sample and _JSON_LIST.match(sample[0]):
            raise NoTimesError("its JSON is one list; `jq -c '.[]'` makes a line of each object")
        if sample and sample[0].strip() == "{":
            raise NoTimesError("its JSON has several lines for an object; `jq -c .` makes them one")
        if sample and sample[0].count("\r") > 1 and len(sample) <= len(sampled):
            raise NoTimesError("its lines end in CR alone; `tr '\\r' '\\n'` converts them")
        self._learner.learn(sample)
        self._blocks += blocks
        self._openings += map(self._opening_of, blocks)

    def _opening_of(self, block: Block) -> Mark | None:
        mark = next(marks_in(block.first_lines(), block.first_line, self._forms), None)
        if mark is None:
            lines = block.lines()
            if not any(marks_in(lines, 0, self._forms)):
                self._learner.learn(lines, is_start=False)  # the program may have changed its form
            mark = next(marks_in(lines, block.first_line, self._forms), None)
        return mark

    @property
    def lacks_dates(self) -> bool:
        return self._dating.calendar.lacks_date or self._dating.calendar.lacks_year

    def describe(self, hints: LogHints) -> None:
        """Works out its times. Before it is merged, that may be done again with better hints."""
        self.notes = [file.content.damage for file in self._files if file.content.damage]
        self._records.cache_clear()
        self._latest.clear()
        self._is_in_order = True
        if not any(self._openings):
            raise NoTimesError(self._learner.complaint or _NO_TIMES)
        path = unrotated(self.paths[-1]) if len(self.paths) > 1 else self.paths[0]
        names = [*self.paths, unrotated(path)]
        zone, date = hint_for(hints.zones, names), hint_for(hints.dates, names)
        self._dating, is_swappable = Dater(self._blocks, self._openings, self._forms).best(
            zone_named(zone or hints.default_zone),
            date,
            self._files[-1].status.st_mtime_ns,
            hints.near_ns,
        )
        if self._dating.is_void:
            raise NoTimesError("no clock or calendar shows the times in its lines")
        for text in assumptions(self._dating, is_swappable, zone=bool(zone), date=bool(date)):
            self.note(text)
        if steps := self._dating.steps:
            more = f" and {len(steps) - 1} more" if len(steps) > 1 else ""
            self.note(f"its time goes back at line {steps[0]}{more}; the lines keep their order")
        self._first_lines = [block.first_line for block in self._blocks]
        self.process = Process(
            program=path,
            start_ns=self._dating.starts[0],
            layout=TEXT_LOG,
            clock="the times in its lines",
            exact_order=False,
            fault_known=False,
        )
        name = os.path.basename(unrotated(path))
        self.recorders = [RecorderInfo(name, "A text log", 0, self.process, scheme=TEXT_LOG)]

    def parts_overlap(self) -> bool:
        """Whether its files were written at the same time, and so are not one log after all."""
        for block, before in zip(self._blocks[1:], self._blocks):
            if block.file is not before.file:
                last = self.newest(Window(last=(block.first_line - 1, 0)))
                first = self.oldest(Window(first=(block.first_line, 0)))
                if last and first:
                    overlap = (last.time_ns or 0) - (first.time_ns or 0)
                    if overlap > min(SECOND, last.elapsed_ns // 10):
                        return True
        return False

    # ---------------------------------------------------------------- reading

    def _form_of(self, line: str) -> tuple[Form, re.Match[str]] | tuple[None, None]:
        for form in self._forms:
            if match := form.regex.match(line):
                return form, match
        return None, None

    def _leading(self, lines: Sequence[str]) -> list[str]:
        return list(takewhile(lambda line: not self._form_of(line)[0], lines))

    def _orphans(self, index: int, lines: Sequence[str]) -> str:
        """Its first lines, if they have no time and no record that is near enough to join."""
        return (
            "" if index and self._openings[index - 1] else "\n".join(self._leading(lines)).strip()
        )

    def _read_records(self, index: int) -> list[Record]:
        floor = self._dating.peaks[index]
        if self.is_merged and index:
            if index - 1 not in self._latest:
                self._parsed(index - 1, 0)
            floor = max(floor, self._latest.get(index - 1, 0))
        return self._parsed(index, floor)

    def _parsed(self, index: int, floor: int) -> list[Record]:
        """A record's ticks are the latest time so far, which is its place in a timeline."""
        block = self._blocks[index]
        lines = block.lines()
        origin, sites = self.recorders[0], self._sites[block.file]
        start, second = self._dating.starts[0], self._dating.starts[index]
        records: list[Record] = []
        if orphans := self._orphans(index, lines):
            elapsed, args = max(second - start, 0), (Text(orphans),)
            site = sites[0, False]
            first = Record(block.first_line, 0, second, elapsed, None, origin, site, None, args)
            records.append(first._replace(ticks=max(floor, second)))
        if not self._openings[index]:
            return records
        if index + 1 < len(self._blocks):
            following, opening = self._blocks[index + 1], self._openings[index + 1]
            if not opening or opening.line > following.first_line:
                lines += self._leading(following.lines())
        second_of, new = self._dating.calendar.second, tuple.__new__
        usual = self._forms[0]
        matches_usual, last_whole, last_rest = usual.regex.match, None, None
        is_readable, latest = True, 0
        more: dict[int, list[str]] = {}
        form: Form | None
        for number, line in enumerate(lines, block.first_line):
            form, match = usual, matches_usual(line)
            if match is None:
                form, match = self._form_of(line)
            if form is None or match is None:
                if last_whole is not None:
                    more.setdefault(len(records) - 1, []).append(line)
                continue
            before, whole, fraction, rest = match.groups()
            if whole != last_whole or rest != last_rest:
                last_whole, last_rest = whole, rest
                found = second_of(form, whole, rest, second)
                is_readable = found is not None
                second = second if found is None else found
            width: int | None
            if not is_readable:
                time, width = second, None
            elif fraction:
                digits = fraction[:9] if fraction.isdigit() else re.sub(r"\D", "", fraction)[:9]
                width = _WIDTHS[len(digits)]
                time = second + int(digits) * width
            else:
                time, width = second, MINUTE if len(form.full_hour) == 2 else SECOND
            message, thread = before + line[match.end() :] if is_readable else line, None
            said = None
            if line[-1] == "}" and (key := _JSON_KEY.search(line, len(before), match.start(2))):
                said = said_in_json(line, key[1])
            elif whole[0] > "9" and whole[1] <= "9":
                said = said_by_glog(whole[0], message)
            if said:
                message, level, thread, better = said
                time, site = better or time, sites[level, level_of(message) == (level, True)]
            else:
                site = sites[level_of(message)]
            if time >= latest:
                latest = time
            elif self._is_in_order and latest - time > (width or latest):
                self._note_disorder(number, latest - time)
            elapsed = time - start if time > start else 0
            args = (Text(message),)
            ticks = latest if latest > floor else floor
            fields = number, 0, time, elapsed, width, origin, site, thread, args, 0, 0, ticks, None
            records.append(new(Record, fields))
        self._latest[index] = latest
        for place, added in more.items():
            text = "\n".join([str(records[place].args[0]), *added]).rstrip()
            records[place] = records[place]._replace(args=(Text(text),))
        return records

    def _note_disorder(self, line: int, lateness: int) -> None:
        if line not in self._dating.steps:
            self._is_in_order = False
            self.note(
                f"some lines are out of order, as line {line} is by {format_duration(lateness)}; "
                "they keep their places and their own times"
            )
