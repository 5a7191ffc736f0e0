"""A text log's new lines as a feed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.values import Text
from flightrec.control.following.feeds import Feed
from flightrec.history.base import History, Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, listed
from flightrec.history.model import Record, Tally
from flightrec.sources import Options, open_text_log
from flightrec.stores.logs.hints import LogHints

_PART_RECORDS = 4096


class LogFeed(Feed):
    poll_seconds = 0.05

    def __init__(self, path: str, hints: LogHints) -> None:
        self._path, self._options = path, Options(logs=hints)
        self._log = log = open_text_log.open_history(path, self._options)
        self._described = EmptyHistory(log.process, log.notes)
        self._origin = log.recorders[0]
        self.history = self._history_of([])
        #: The last record that was given, as it was then, and how often it has grown since.
        self._given, self._additions = log.newest(), 0
        #: Line numbers go on rising when rotation begins a new file.
        self._lines_before = 0

    def backlog(self) -> History:
        return self._log

    def news(self, *, last: bool = False) -> Iterator[History]:
        was_replaced = self._log.was_replaced()
        try:
            if self._log.grow():
                yield from self._parts()
        except UnreadableError:
            if not self._log.was_replaced():
                raise
        if was_replaced:
            try:
                log = open_text_log.open_history(self._path, self._options)
            except FlightrecError:
                return  # it has no line with a time yet
            self._log.close()
            self._lines_before += self._given.order if self._given else 0
            self._log, self._given = log, None
            yield from self._parts()

    def _parts(self) -> Iterator[History]:
        records = (
            record._replace(
                order=record.order + self._lines_before,
                elapsed_ns=max((record.time_ns or 0) - (self._origin.process.start_ns or 0), 0),
                origin=self._origin,
            )
            for record in self._new_records()
        )
        while part := list(islice(records, _PART_RECORDS)):
            yield self._history_of(part)

    def _new_records(self) -> Iterator[Record]:
        for record in self._log.records(Window(first=self._given and self._given.key)):
            before, self._given = self._given, record
            if not before or before.key != record.key:
                self._additions = 0
                yield record
            elif added := record.message[len(before.message) :].lstrip("\n"):
                self._additions += 1
                yield record._replace(suborder=self._additions, args=(Text(added),))

    def _history_of(self, records: list[Record]) -> History:
        return JoinedHistory(self._described, [listed(records)], {self._origin: Tally(0, 0)})
