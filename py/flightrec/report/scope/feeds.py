"""Where the scope's samples come from: a channel file as it is written, or a finished history."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from flightrec.base.errors import FlightrecError
from flightrec.report.scope.options import Options
from flightrec.report.scope.track import Track
from flightrec.stores.channels.file import (
    Channel,
    ChannelFile,
    Samples,
    SampleType,
    UnfinishedFileError,
)
from flightrec.stores.channels.recorded import find_arguments, named_arguments, narrow, read_series
from flightrec.stores.channels.series import Series, names_matching, suggest_channels

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.selection import Selection

#: A channel of the default size holds 20 ms at 100,000 samples a second: less than a frame.
_POLL_SECONDS = 0.003
_SAMPLES_KEPT = 1 << 17
_SURVEY_SECONDS = 0.2
_IDLE_SECONDS = 2.0
_LATE_COMMAND_SECONDS = 2.0


class Feed(ABC):
    title: str
    #: Rises whenever `names` or `tracks` would give another answer.
    generation = 0
    #: Samples have come since the first look.
    moving = False

    @abstractmethod
    def names(self) -> list[str]:
        """The channels to show when the user names none."""

    @abstractmethod
    def tracks(self, pattern: str) -> list[Track]: ...

    def poll(self) -> None:  # noqa: B027 - a history has nothing new
        """Copy what is new before it is overwritten. It may be called as often as one likes."""

    def deliver(self) -> None:  # noqa: B027
        """Add what `poll` copied to the tracks, which change at no other time."""

    def set_tweak(self, name: str, value: int) -> None:  # noqa: B027 - nor does it take commands
        """Have the program change a tweak."""

    def status(self) -> str:
        return "Finished history"

    def warnings(self) -> list[str]:
        return []

    def why_none(self, pattern: str) -> str:
        return f"No channel matches '{pattern}'"


class FileFeed(Feed):
    """Waits for the file, and starts again whenever a program does."""

    def __init__(self, path: str, options: Options) -> None:
        self.title = self._path = path
        self._options = options
        self._keep = max(options.samples, _SAMPLES_KEPT)
        self._file: ChannelFile | None = None
        self._channels: list[Channel] = []
        self._tracks: dict[Channel, Track] = {}
        self._tweaks = {slider.name: slider.start for slider in options.sliders}
        self._unsent: dict[object, str] = {}
        self._commands_since: float | None = None
        self._last_sample = self._survey_due = self._poll_due = monotonic()
        self._packed: dict[Channel, tuple[Any, int, list[Samples]]] = {}
        self._starts = 0
        #: Why there is no file to read.
        self.problem = ""
        try:
            self._open()
        except UnfinishedFileError as error:
            self.problem = str(error)

    def _open(self) -> None:
        self._file = ChannelFile(self._path)
        self._channels, self._tracks = self._file.channels, {}
        self._unsent = dict(enumerate(self._options.commands))
        self._unsent.update((name, f"{name}={value}") for name, value in self._tweaks.items())
        self.problem, self.moving, self._commands_since = "", False, None
        self._last_sample = monotonic()
        self._starts += 1
        self.generation += 1

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def names(self) -> list[str]:
        return list(dict.fromkeys(channel.name for channel in self._channels))

    def tracks(self, pattern: str) -> list[Track]:
        names = names_matching(pattern, self.names())
        return [self._track(channel) for channel in self._channels if channel.name in names]

    def _track(self, channel: Channel) -> Track:
        if channel not in self._tracks:
            texts = channel.name, channel.description, channel.unit
            self._tracks[channel] = Track(*texts, self._keep, self._options.ratio)
            self._tracks[channel].seconds_kept = self._options.seconds
            self._tracks[channel].limits = channel.limits
        return self._tracks[channel]

    def set_tweak(self, name: str, value: int) -> None:
        self._tweaks[name] = value
        self._unsent[name] = f"{name}={value}"

    def poll(self) -> None:
        if monotonic() < self._poll_due:
            return
        self._poll_due = monotonic() + _POLL_SECONDS
        try:
            if monotonic() >= self._survey_due:
                self._survey_due = monotonic() + _SURVEY_SECONDS
                self._survey()
            if self._file:
                self._read(self._file)
                self._send(self._file)
        except FlightrecError as error:  # what has been read stays on the screen
            self.problem = str(error)
            self.close()

    def _survey(self) -> None:
        if self._file and not self._file.is_current():
            self.close()
        if not self._file:
            self._open()
            return
        self._file.refresh()
        if self._file.channels != self._channels:
            self._channels = self._file.channels
            self._tracks = {c: track for c, track in self._tracks.items() if c in self._channels}
            self.generation += 1
        if not self._file.commands_waiting():
            self._commands_since = None

    def _read(self, file: ChannelFile) -> None:
        fresh = []
        for channel, track in self._tracks.items():
            followed = channel.cursor is not None or channel.type is SampleType.NONE
            try:
                samples = file.read(channel)
            except UnfinishedFileError:
                track.problem = "cut off the file"
                continue
            track.problem = "not a number" if channel.type is SampleType.INVALID else ""
            if samples.data or samples.missed:
                fresh.append((channel, samples, followed))
        if fresh and not file.is_current():  # they may be another program's bytes
            self._survey_due = 0
            return
        for channel, samples, followed in fresh:
            if channel not in self._packed:
                self._packed[channel] = _sample_type(file, channel), file.tick_ns, []
            _, _, waiting = self._packed[channel]
            waiting.append(samples)
            if followed:
                self.moving, self._last_sample = True, monotonic()

    def deliver(self) -> None:
        for channel in list(self._packed):
            kind, tick_ns, batches = self._packed.pop(channel, (None, 0, []))
            track = self._tracks.get(channel)
            if track:
                _append(track, batches, kind, tick_ns)
            self.poll()  # a track takes a while when it has to move

    def _send(self, file: ChannelFile) -> None:
        for key, text in list(self._unsent.items()):
            # A slider waits until the last value is taken, so that a drag cannot fill the ring.
            if isinstance(key, str) and self._commands_since and file.commands_waiting():
                return
            if not file.send(text):
                return
            del self._unsent[key]
            if not self._unsent:
                self._commands_since = monotonic()

    def status(self) -> str:
        if not self._file:
            return "Waiting for a program"
        idle = monotonic() - self._last_sample
        if idle > _IDLE_SECONDS or not self.moving:
            return "No new samples" + (f" for {idle:.0f} s" if self.moving else "")
        restarts = self._starts - 1
        return "Live" + (f" (restarted {restarts}\N{MULTIPLICATION SIGN})" if restarts else "")

    def warnings(self) -> list[str]:
        said = [self.problem] if self.problem and os.path.lexists(self._path) else []
        if self._file and self._file.damaged:
            said.append(f"{self._path} is cut short or damaged: some channels may be missing")
        missed = sum(track.missed for track in self._tracks.values())
        if missed:
            said.append(f"missed {missed:,} samples: raise the tweak recorder_export_size")
        if self._commands_since and monotonic() - self._commands_since > _LATE_COMMAND_SECONDS:
            said.append("the program is not taking commands")
        return said

    def why_none(self, pattern: str) -> str:
        if not self._channels:
            return f"Waiting for a program to export channels to {self._path}"
        return f"No channel matches '{pattern}' yet: {suggest_channels(pattern, self.names())}"


def _sample_type(file: ChannelFile, channel: Channel) -> Any:
    value = np.dtype(file.value_code(channel.type)).newbyteorder(file.byte_order)
    return np.dtype([("ticks", f"{file.byte_order}u{file.word_size}"), ("value", value)])


def _append(track: Track, batches: Sequence[Samples], kind: Any, tick_ns: int) -> None:
    starts = [n for n, batch in enumerate(batches) if batch.missed or not n]
    for start, end in zip(starts, [*starts[1:], len(batches)]):
        pairs = np.frombuffer(b"".join(batch.data for batch in batches[start:end]), kind)
        values = pairs["value"].astype(kind["value"].newbyteorder("="))
        track.miss(batches[start].missed)
        track.append(pairs["ticks"].astype(np.int64) * tick_ns, values)


class HistoryFeed(Feed):
    """A core, a snapshot or any other SOURCE, read once."""

    def __init__(
        self, title: str, history: History, selection: Selection, options: Options
    ) -> None:
        self.title = title
        known = {recorder.name for recorder in history.recorders}
        names = {name: labels for name, labels in selection.names.items() if name in known}
        wanted = {word: find_arguments(history, names, word) for word, _ in options.graphs}
        if not wanted:
            wanted = {name: [argument] for name, argument in named_arguments(names).items()}
        if not wanted:
            raise FlightrecError(
                f"{title} names no channels: give RECORDER.N, or --names RECORDER=NAME,NAME"
            )
        arguments = [argument for found in wanted.values() for argument in found]
        narrow(history, selection, arguments)
        series = read_series(history, selection, arguments)
        tracks = {argument: _track_of(found, options) for argument, found in series.items()}
        self._tracks = {
            word: [tracks[argument] for argument in found if argument in tracks]
            for word, found in wanted.items()
        }

    def names(self) -> list[str]:
        return list(self._tracks)

    def tracks(self, pattern: str) -> list[Track]:
        return self._tracks[pattern]

    def why_none(self, pattern: str) -> str:
        return f"The records of '{pattern}' hold no numbers"


def _track_of(series: Series, options: Options) -> Track:
    track = Track(series.name, series.description, series.unit, len(series), options.ratio)
    if series:
        times = np.concatenate([np.array(run.times, np.int64) for run in series.runs])
        orders = np.concatenate([np.array(run.orders, np.uint64) for run in series.runs])
        rising = np.lexsort((orders, times))
        values = _exact_array([value for run in series.runs for value in run.values])
        track.append(times[rising], values[rising], orders=orders[rising])
    return track


def _exact_array(values: Sequence[float]) -> Any:
    if set(map(type, values)) != {int}:
        return np.array(values, np.float64)
    if max(values) < 1 << 63:
        return np.array(values, np.int64)
    return np.array(values, np.uint64 if min(values) >= 0 else np.float64)
