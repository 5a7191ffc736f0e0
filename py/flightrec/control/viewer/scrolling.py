"""The rows at hand, the cursor among them, and the jobs that read more as it nears their ends."""

from __future__ import annotations

from itertools import islice

from flightrec.control.viewer.jobs import Job, Jobs, Rank
from flightrec.control.viewer.scene import Page, Scene
from flightrec.history.model import Record

#: Pages of rows that are read ahead to each side, and the most rows that one job reads.
_PAGES_AHEAD, _MOST_ROWS = 3, 2000
#: The cursor keeps so many rows in sight to each side.
_MARGIN_ROWS = 2
#: A job that takes longer hands over its rows as it finds them.
_DELIVERY_SECONDS = 0.02
#: The jobs' names, by whether they read backward.
_FILLING = {True: "earlier", False: "later"}


class Scroller:
    scene: Scene

    def __init__(self) -> None:
        self.jobs = Jobs()
        self.rows: list[Record] = []
        #: Places in `rows`. The page may reach beyond those that have been read.
        self.cursor = self.top = 0
        self.height = 20
        self._is_whole = {True: True, False: True}  # nothing lies before the rows; nor after them
        self._owed = 0  # rows that the cursor has yet to move
        self._is_scrolling = self._is_stalled = False

    @property
    def record(self) -> Record | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def is_at_end(self) -> bool:
        return self._is_whole[False] and self.cursor >= len(self.rows) - 1

    def move(self, rows: int, *, scroll: bool = False) -> None:
        """With `scroll`, the page moves along with the cursor."""
        self._owed += rows
        self._is_scrolling, self._is_stalled = scroll, False
        self._settle()

    def resize(self, height: int) -> None:
        if height != self.height:
            self.height = max(height, 1)
            self._settle()

    def _stall(self) -> list[Job]:
        """Reads no more rows until the cursor moves again."""
        self._owed, self._is_stalled = 0, True
        return self.jobs.cancel(*_FILLING.values())

    def _take(self, scene: Scene, page: Page) -> None:
        self.jobs.cancel(*_FILLING.values())
        self.jobs.hush()
        shown = [each.key for each in self.rows[max(self.top, 0) : self.top + self.height]]
        row, is_same = self.cursor - self.top, scene is self.scene
        self.scene, self.rows, self.cursor = scene, page.rows, page.cursor
        self._is_whole, self._is_stalled = {True: page.at_start, False: page.at_end}, False
        if self.record and is_same:  # a page that has the record already stays as it is
            key = self.record.key
            row = shown.index(key) if key in shown else self.height // 2
        self.top = self.cursor - row

    def _settle(self) -> None:
        """Moves the cursor as far as there are rows, and sends for those that will be wanted."""
        if "seek" not in self.jobs.named:
            target = max(min(self.cursor + self._owed, len(self.rows) - 1), 0)
            self._owed -= target - self.cursor
            self.top += (target - self.cursor) * self._is_scrolling
            self.cursor = target
            if self._is_whole[self._owed < 0]:
                self._owed = 0
        margin = min(_MARGIN_ROWS, self.height // 4)
        self.top = min(max(self.top, self.cursor + margin - self.height + 1), self.cursor - margin)
        if self._is_whole[False]:
            self.top = min(self.top, len(self.rows) - self.height)
        if self._is_whole[True]:
            self.top = max(self.top, 0)
        for back in _FILLING:
            self._fill(back)

    def _fill(self, back: bool) -> None:
        name, ahead = _FILLING[back], self.height * _PAGES_AHEAD
        at_hand = self.cursor if back else len(self.rows) - 1 - self.cursor
        if at_hand > 2 * _MOST_ROWS:
            self.jobs.cancel(name)
            self._drop(back, at_hand - _MOST_ROWS)
        owed = max(-self._owed if back else self._owed, 0)
        is_wanted = self.rows and at_hand < ahead and not self._is_whole[back]
        if not is_wanted or self._is_stalled or name in self.jobs.named:
            return
        scene, edge = self.scene, self.rows[0 if back else -1].key
        count = min(owed + 2 * ahead, _MOST_ROWS)

        def work(job: Job) -> None:
            rows: list[Record] = []
            total = 0

            def deliver(is_last: bool = False) -> None:
                given, is_all = rows[:], is_last and total < count
                rows.clear()
                (job.finish if is_last else job.post)(lambda: self._add(back, given, is_all))

            job.on_checkpoint = lambda: deliver() if rows and job.age > _DELIVERY_SECONDS else None
            for record in islice(scene.beyond(edge, back), count):
                rows.append(record)
                total += 1
            deliver(is_last=True)

        is_seen = owed or at_hand < self.height
        self.jobs.start(
            name, "reading" * bool(is_seen), Rank.URGENT if is_seen else Rank.ASKED, work
        )

    def _add(self, back: bool, rows: list[Record], is_all: bool) -> None:
        if back:
            self.rows[:0] = reversed(rows)
            self.cursor, self.top = self.cursor + len(rows), self.top + len(rows)
        else:
            self.rows += rows
        self._is_whole[back] = is_all
        self._settle()

    def _drop(self, back: bool, count: int) -> None:
        if back:
            del self.rows[:count]
            self.cursor, self.top = self.cursor - count, self.top - count
        else:
            del self.rows[-count:]
        self._is_whole[back] = False
