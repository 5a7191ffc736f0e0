"""What the viewer shows, as the flags of the command that would print it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

from flightrec.base.levels import level_name


class Filters(NamedTuple):
    recorder: tuple[str, ...] = ()
    thread: tuple[str, ...] = ()
    level: int = 0
    grep: str | None = None
    since: str | None = None
    until: str | None = None
    slower_than: int | None = None

    @classmethod
    def of(cls, arguments: SimpleNamespace) -> Filters:
        lists = tuple(arguments.recorder), tuple(arguments.thread)
        others = arguments.grep, arguments.since, arguments.until, arguments.slower_than
        return cls(*lists, arguments.level or 0, *others)

    def flags(self) -> Iterator[tuple[str, str]]:
        yield from (("--recorder", each) for each in self.recorder)
        yield from (("--thread", each) for each in self.thread)
        single = {
            "--level": level_name(self.level),
            "--grep": self.grep,
            "--since": self.since,
            "--until": self.until,
            "--slower-than": None if self.slower_than is None else _exact(self.slower_than),
        }
        yield from ((flag, value) for flag, value in single.items() if value is not None)

    def summary(self) -> str:
        return "  ".join(f"{flag[2:]}={value}" for flag, value in self.flags())


def command_for(filters: Filters, arguments: SimpleNamespace) -> str:
    """`dump` takes one source, and `merge` several."""
    is_dump = len(arguments.operands) == 1 and not arguments.offset
    words = ["flightrec", "dump" if is_dump else "merge", *arguments.operands]
    flags = [
        *filters.flags(),
        *(("--offset", f"{each.whom}={_exact(each.nanoseconds)}") for each in arguments.offset),
        *(("--log-zone", each) for each in arguments.log_zone),
        *(("--log-date", each) for each in arguments.log_date),
        *(("--names", each) for each in arguments.names),
        *((f"--{name}", getattr(arguments, name)) for name in ("timezone", "exe", "sysroot")),
    ]
    for flag, value in flags:
        if is_dump and flag == "--recorder":
            words.append(f"({value})" if value.startswith("-") else value)
        elif value is not None:
            words += flag, value
    return shlex.join(words + ["--no-kernel"] * arguments.no_kernel)


def _exact(length_ns: int) -> str:
    units = (("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 1))
    return next(f"{length_ns // unit}{name}" for name, unit in units if not length_ns % unit)
