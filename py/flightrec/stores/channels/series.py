"""The samples of one channel, wherever they came from."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.scratch import Place, Scratch
from flightrec.history.patterns import matching_names, near_names
from flightrec.stores.channels.file import ChannelFile

if TYPE_CHECKING:
    from flightrec.history.model import Key


class Run(NamedTuple):
    """Samples in rising time. A channel file has no order numbers, and most records no suborder."""

    times: Sequence[int]  # nanoseconds since the program started
    values: Sequence[float]
    orders: Sequence[int] | None = None
    suborders: Sequence[int] | None = None

    def key(self, index: int) -> Key | None:
        if self.orders is None:
            return None
        return self.orders[index], self.suborders[index] if self.suborders else 0

    def picked(self, indices: Sequence[int]) -> Run:
        times, values, orders, suborders = (
            None if column is None else [column[i] for i in indices] for column in self
        )
        return Run(times, values, orders, suborders)  # type: ignore[arg-type]


def new_shelf() -> Scratch:
    """Where series keep their runs, packed."""
    return Scratch(in_memory=1 << 25)


@dataclass(eq=False)
class Series:
    """A channel's samples, as runs that may overlap in time."""

    name: str
    description: str = ""
    unit: str = ""
    shelf: Scratch = field(default_factory=new_shelf)
    #: The times of its first and last sample.
    period: tuple[int, int] | None = None
    _places: list[Place] = field(default_factory=list)
    _count: int = 0

    @property
    def runs(self) -> Iterator[Run]:
        return (pickle.loads(self.shelf.read(*place)) for place in self._places)

    def add(self, run: Run) -> None:
        times = list(run.times)
        if not times:
            return
        ordered = sorted(times)
        if times != ordered:  # threads take their order number and their time in two steps
            run = run.picked(sorted(range(len(times)), key=times.__getitem__))
        ends = ordered[0], ordered[-1], *(self.period or ())
        self.period = min(ends), max(ends)
        self._places.append(self.shelf.add(pickle.dumps(run)))
        self._count += len(times)

    def __len__(self) -> int:
        return self._count


def names_matching(pattern: str, names: Sequence[str]) -> list[str]:
    """The channels that a pattern selects. `rpm` also stands for `pump/rpm`."""
    spellings = {name: {name, name.partition("/")[2] or name} for name in names}
    known = set().union(*spellings.values())
    found = {pattern} if pattern in known else matching_names(pattern, known)
    return [name for name, spelled in spellings.items() if spelled & found]


def suggest_channels(pattern: str, names: Sequence[str]) -> str:
    short = [name.partition("/")[2] or name for name in names]
    near = near_names(pattern, names if "/" in pattern else short)
    if near:
        return f"did you mean {', '.join(near)}?"
    more = ", ..." if len(names) > 8 else ""
    return f"the channels are {', '.join(names[:8])}{more}" if names else "there are none"


def series_in_file(path: str, patterns: Sequence[str], tail: int | None = None) -> list[Series]:
    """What a channel file holds now, or the last samples of each channel."""
    with ChannelFile(path) as file:
        names = [channel.name for channel in file.channels]
        chosen = []
        for pattern in patterns:
            found = names_matching(pattern, names)
            if not found:
                hint = suggest_channels(pattern, names)
                raise FlightrecError(f"no channel in {path} matches '{pattern}': {hint}")
            chosen += [channel for channel in file.channels if channel.name in found]
        result = []
        for channel in dict.fromkeys(chosen):
            data = file.read(channel).data
            ticks = "Q" if file.word_size == 8 else "I"
            code = file.byte_order + ticks + file.value_code(channel.type)
            pairs = list(struct.iter_unpack(code, data))
            pairs = pairs if tail is None else pairs[max(len(pairs) - tail, 0) :]
            series = Series(channel.name, channel.description, channel.unit)
            series.add(Run([t * file.tick_ns for t, _ in pairs], [value for _, value in pairs]))
            result.append(series)
        return result
