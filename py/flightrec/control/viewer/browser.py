"""What the user can ask of the viewer: jumps, searches, filters and details, each as a job."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.base.levels import level_number
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.runner import explain_error
from flightrec.control.cursor.landing import Landing
from flightrec.control.viewer import details
from flightrec.control.viewer.filters import Filters
from flightrec.control.viewer.jobs import Job, Polite, Rank
from flightrec.control.viewer.overview import Overview
from flightrec.control.viewer.scene import Page, Scene
from flightrec.control.viewer.scrolling import Scroller
from flightrec.control.viewer.sources import Sources
from flightrec.control.viewer.tracers import TracerMessages
from flightrec.history.losses import describe_losses, records_text
from flightrec.history.model import Record
from flightrec.history.numbers import ends_of
from flightrec.stores.snapshot import write_snapshot

#: The first screen waits no longer for the faulting thread's last record.
_FAULT_SECONDS = 0.2
#: A live source is read again this often, unless that would take more than a share of a core.
_REFRESH_SECONDS, _SHARE_OF_CORE = 0.25, 0.2

Finder = Callable[[Scene], "Landing | None"]


class Browser(Scroller):
    """Only the screen's thread calls it, and no call waits."""

    def __init__(self, host: Host, sources: Sources, flags: SimpleNamespace) -> None:
        super().__init__()
        self.host, self.sources, self.flags = host, sources, flags
        self.jobs.on_error = self._fail
        self.zone = zone_named(flags.timezone)
        #: Those that were asked for, which the scene has once its rows are there.
        self.filters = Filters.of(flags)
        self.scene = self._scene_for(self.filters, None)
        self.is_following = False
        self.message = self._first_note = ""
        self.notes: list[str] = []
        self.pattern: re.Pattern[str] | None = None
        self.searches_back = False
        self.overview: Overview | None = None
        self.fault: Record | None = None
        self.messages = TracerMessages()
        self.shows_details = False
        self.details: list[details.Detail] = []
        #: Letters that the user has set, and "'" for where the last jump began.
        self.marks: dict[str, Record] = {}
        self._place: Record | None = None  # the cursor's last record, even if no row is left
        self._detailed: tuple[Record | None, bool] | None = None
        self._names = details.names_for(host, sources.history)
        self._refresh_due = self._overview_due = 0.0
        self._overviewed: Scene | None = None

    def begin(self) -> None:
        def find(scene: Scene) -> Landing | None:
            self.fault = scene.last_before_fault(_FAULT_SECONDS)
            return Landing(self.fault) if self.fault else _end(scene)

        def note_losses(job: Job) -> None:
            history = self.scene.history
            if losses := describe_losses(history, history.recorders):
                job.post(lambda: self.note(losses))

        for text in self.sources.notes:
            self.note(text)
        self.is_following = self.sources.may_grow and not self.scene.faulted
        self._seek(find, "reading")
        self.jobs.start("losses", "", Rank.ASKED, note_losses)

    def close(self) -> None:
        saving = self.jobs.cancel("save")
        self.jobs.cancel(*self.jobs.named)
        for job in saving:
            job.join()  # it removes its draft

    def tell(self, text: str) -> None:
        """From any thread."""
        self.jobs.post(lambda: self._say([text]))

    def note(self, text: str) -> None:
        """Says it once, and keeps it for `=`."""
        if text not in self.notes:
            self.notes.append(text)
            if not self.message:
                self.message = self._first_note = text
            elif self._first_note and self.message.startswith(self._first_note):
                self.message = f"{self._first_note} (= shows all {len(self.notes)} notes)"

    def tick(self) -> None:
        """Does what is due with time."""
        for text in (*self.sources.notes, *self.scene.history.notes):
            self.note(text)
        now, busy = monotonic(), self.jobs.named
        self.is_following &= self.sources.may_grow
        if self.is_following and "seek" not in busy and now >= self._refresh_due:
            self._seek(_end, "", refresh=True)
        is_stale = self._overviewed is not self.scene and "overview" not in busy
        if is_stale and now >= self._overview_due:
            self._survey()

    def cancel(self) -> bool:
        """Stops whatever the user waits for; False if that is nothing."""
        stopped = self.jobs.cancel("seek", "search", "save") + self._stall()
        self.filters = self.scene.filters
        label = next((job.label for job in stopped if job.label), None)
        if label or self.is_following:
            self.message = f"Stopped {label or 'following'}."
        was_following, self.is_following = self.is_following, False
        self._look_up()
        return bool(label) or was_following

    # ---------------------------------------------------------------- moving

    def move(self, rows: int, *, scroll: bool = False) -> None:
        if self.is_following and rows >= 0:
            return
        self._pause()
        super().move(rows, scroll=scroll)

    def go(self, find: Finder, label: str = "looking") -> None:
        self._pause()
        self._remember()
        self.jobs.cancel("search")
        self._seek(find, label)

    def go_to(self, text: str) -> None:
        here = self._place
        self.go(lambda scene: scene.land(text, self.zone, here or ends_of(scene.history)[1]))

    def go_to_end(self) -> None:
        self._remember()
        self.jobs.cancel("search")
        self.is_following = self.sources.may_grow
        self._seek(_end, "looking", refresh=self.is_following)

    def go_to_fault(self) -> None:
        def find(scene: Scene) -> Landing:
            if not scene.faulted:
                raise FlightrecError("no source names a thread that faulted")
            self.fault = scene.last_before_fault()
            if self.fault is None:
                raise FlightrecError("the thread that faulted has no record left")
            return Landing(self.fault)

        self.go(find)

    def narrow(self, filters: Filters) -> None:
        self.filters, here = filters, self._place
        self.jobs.cancel("search")
        self._seek(_end if self.is_following or not here else lambda _: Landing(here), "filtering")

    def search(self, back: bool, *, may_turn: bool = False) -> None:
        """With `may_turn`, a search that finds nothing goes the other way."""
        pattern = self.pattern
        if pattern is None:
            raise FlightrecError("nothing has been searched for yet: press /")
        shown = partial(self.messages.look_up, names=self._names)

        def find(scene: Scene, here: Record) -> Landing:
            if found := scene.search(pattern, here.key, back, shown):
                return Landing(found)
            if may_turn and (found := scene.search(pattern, here.key, not back, shown)):
                self.searches_back = not back
                return Landing(found, notes=["none further down, so n goes up"] * (not back))
            if may_turn and pattern.search(shown(here)):
                return Landing(here, notes=["this is the only match"])
            where = "" if may_turn else " further up" if back else " further down"
            raise FlightrecError(f"no message{where} matches '{pattern.pattern}'")

        self._search(find)

    def next_error(self, back: bool) -> None:
        def find(scene: Scene, here: Record) -> Landing:
            if found := scene.next_of_level(level_number("error"), here.key, back):
                return Landing(found)
            raise FlightrecError(f"no record further {'up' if back else 'down'} is an error")

        self._search(find)

    def save(self, path: str) -> None:
        scene, inputs = self.scene, self.sources.paths

        def work(job: Job) -> None:
            records, names = scene.selection.records(scene.history), scene.selection.names
            count = write_snapshot(path, scene.history.inner, records, names, inputs=inputs)
            job.post(lambda: self._say([f"saved {records_text(count)} to {path}"]))

        self.jobs.start("save", "saving", Rank.ASKED, work)

    def show_details(self, shown: bool) -> None:
        self.shows_details, self._detailed = shown, None
        self.jobs.cancel("details")
        self._settle()

    # ---------------------------------------------------------------- jobs

    def _scene_for(self, filters: Filters, old: Scene | None) -> Scene:
        version = self.sources.version
        if old and (old.version, old.filters) == (version, filters):
            return old
        history = old.history if old and old.version == version else None
        history = history or Polite(self.sources.history, self.jobs)
        return Scene(self.host, history, version, filters, self.flags)

    def _seek(self, find: Finder, label: str, *, refresh: bool = False) -> None:
        old, filters, count = self.scene, self.filters, self.height
        self._owed = 0

        def work(job: Job) -> None:
            if refresh:
                began = monotonic()
                self.sources.refresh()
                cost = monotonic() - began
                self._refresh_due = began + max(_REFRESH_SECONDS, cost / _SHARE_OF_CORE)
            # Keys hold in one reading of a timeline only, so that is kept until the user leaves.
            is_kept = not refresh and filters == old.filters
            scene = old if is_kept else self._scene_for(filters, old)
            if scene is old and not label:
                return
            landing = find(scene) if scene.ends else None
            page = scene.page_at(landing.record, count) if landing else Page([], 0, True, True)
            job.finish(lambda: self._show(scene, page, landing, is_asked=label == "looking"))

        self.jobs.start("seek", label, Rank.URGENT, work)

    def _search(self, find: Callable[[Scene, Record], Landing]) -> None:
        self._pause()
        scene, here = self.scene, self.record
        if here is None:
            raise FlightrecError("there are no records to search")

        def work(job: Job) -> None:
            landing = find(scene, here)
            page = scene.page_at(landing.record, self.height)
            job.post(self._remember)
            job.finish(lambda: self._show(scene, page, landing, is_asked=True))

        self.jobs.start("search", "searching", Rank.URGENT, work)

    def _show(self, scene: Scene, page: Page, landing: Landing | None, *, is_asked: bool) -> None:
        if scene.version != self.scene.version and scene.history.merged:
            self.marks.clear()
        if scene.version != self.scene.version:
            self._names = details.names_for(self.host, scene.history.inner)
        if scene.filters != self.scene.filters:
            self.jobs.cancel("overview")
            self.overview, self._overview_due = None, 0
        self._take(scene, page)
        if landing:
            self._place = landing.record
            notes = list(landing.notes)
            if landing.way:
                notes.insert(0, f"found by the line's {landing.way}")
            is_inner = scene.ends and landing.record.key not in (end.key for end in scene.ends)
            if is_asked and is_inner and self.record and self.record.key != landing.record.key:
                notes.append(f"the filters hide record {landing.record.number}; x clears them")
            self._say(notes)
        self._settle()

    def _settle(self) -> None:
        super()._settle()
        self._place = self.record or self._place
        self._name_addresses()
        self._look_up()

    def _name_addresses(self) -> None:
        if "names" in self.jobs.named or not self.scene.has_tracers or self._is_stalled:
            return
        near = self.rows[max(self.top - self.height, 0) : self.top + 2 * self.height]
        unknown, names = self.messages.unknown(near), self._names

        def work(job: Job) -> None:
            for record in unknown:
                self.messages.look_up(record, names)
                self.jobs.checkpoint()
            job.finish(self._name_addresses)

        if unknown:
            self.jobs.start("names", "", Rank.ASKED, work)

    def _look_up(self) -> None:
        record, scene = self.record, self.scene
        if not self.shows_details or self._detailed == (record, self.is_following):
            return
        self._detailed, self.details = (record, self.is_following), []
        self.jobs.cancel("details")
        if record is None:
            return
        found = self.details
        found += details.at_hand(record, scene.selection.names, self.zone, scene.history.merged)

        def work(job: Job) -> None:
            for each in details.looked_up(self.host, self.jobs, scene.history, record, self._names):
                job.post(partial(found.append, each))

        if not self.is_following:  # each reading would load the debug information anew
            self.jobs.start("details", "", Rank.ASKED, work)

    def _survey(self) -> None:
        scene = self._overviewed = self.scene
        if not scene.ends:
            return
        overview = Overview(scene, self.sources.offset_of)
        self.overview = self.overview or overview  # an older one stays until this is whole

        def work(job: Job) -> None:
            overview.fill()
            self._overview_due = job.began + job.age / _SHARE_OF_CORE
            job.post(lambda: setattr(self, "overview", overview))

        self.jobs.start("overview", "", Rank.IDLE, work)

    # ---------------------------------------------------------------- small things

    def _pause(self) -> None:
        if self.is_following and self.filters == self.scene.filters and self.rows:
            self.jobs.cancel("seek")
        self.is_following = False

    def _remember(self) -> None:
        if self.record:
            self.marks["'"] = self.record

    def _say(self, notes: Sequence[str]) -> None:
        if notes:
            self.message = "; ".join(notes)

    def _fail(self, job: Job, error: Exception) -> None:
        if job is self.jobs.named.get("seek"):
            self.filters, self.is_following = self.scene.filters, False
        self._is_stalled = True
        self.message = explain_error(self.host, error)


def _end(scene: Scene) -> Landing | None:
    return Landing(scene.ends[1]) if scene.ends else None
