"""The scope's command line, which is the original's: a switch affects the graphs after it."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

from flightrec.base.errors import UsageError
from flightrec.history.patterns import compile_pattern
from flightrec.stores.channels.file import COMMAND_BYTES

#: What a graph can show, by the letter of its switch and of its key.
VIEWS = {"n": "normal", "m": "min/max", "a": "average", "t": "timing"}


class GraphPlan(NamedTuple):
    pattern: str
    views: frozenset[str]


class SliderPlan(NamedTuple):
    name: str
    start: int
    least: int
    most: int


@dataclass
class Options:
    graphs: list[GraphPlan] = field(default_factory=list)
    #: For the graphs that are made when no pattern is given.
    views: frozenset[str] = frozenset("n")
    sliders: list[SliderPlan] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    source: str | None = None
    seconds: float = 0  # 0: no limit
    samples: int = 0  # 0: one for each pixel, unless `seconds` says how many
    ratio: float = 0.99
    basename: str = "recorder_scope_data-"
    size: tuple[int, int] | None = None
    position: tuple[int, int] | None = None


def options_from(arguments: SimpleNamespace, valued_flags: Collection[str]) -> Options:
    options = Options(source=arguments.file, commands=[c.rstrip(":") for c in arguments.config])
    words = iter(arguments.words)
    for word in words:
        if word == "--":
            for operand in words:
                _take_operand(options, operand)
        elif word in valued_flags:
            next(words)
        elif word[:1] == "-" and word[1:] in VIEWS:
            options.views ^= {word[1:]}
        elif word in arguments.operands:
            _take_operand(options, word)

    for text in arguments.slider:
        if "=" in text:
            options.sliders.append(_slider(text))
        else:
            options.basename = text
    if arguments.basename is not None:
        options.basename = arguments.basename
    if any(len(os.fsencode(text)) > COMMAND_BYTES - 2 for text in options.commands):
        raise UsageError(f"-c takes at most {COMMAND_BYTES - 2} bytes: use several")
    options.seconds = _bounded("-d", arguments.delay, 1e9)
    options.samples = int(_bounded("-w", arguments.width, 50e6))
    options.ratio = _bounded("-r", arguments.ratio, 100) / 100
    if arguments.geometry is not None:
        options.size, options.position = _geometry(arguments.geometry)
    return options


def _take_operand(options: Options, word: str) -> None:
    # The program, which is executable, often has the name of one of its channels.
    is_data = os.path.isfile(word) and not os.access(word, os.X_OK)
    if options.source is None and (is_data or word.startswith(("/", "./", "../"))):
        options.source = word
    else:
        compile_pattern(word)
        options.graphs.append(GraphPlan(word, options.views))


def _bounded(flag: str, value: float, most: float) -> float:
    if not (0 <= value <= most and math.isfinite(value)):
        raise UsageError(f"{flag} takes a number from 0 to {most:,.0f}")
    return value


def _slider(text: str) -> SliderPlan:
    number = r"([-+]?[0-9]{1,18})"
    match = re.fullmatch(rf"([^=:\s]{{1,200}})={number}(?::{number}:{number})?:*", text)
    if not match:
        raise UsageError(f"-s {text}: write NAME=START:MIN:MAX, in whole numbers")
    start = int(match[2])
    least, most = (int(match[3]), int(match[4])) if match[3] else (min(0, start), max(100, start))
    if least >= most or not least <= start <= most:
        raise UsageError(f"-s {text}: MIN must be below MAX, with START between them")
    return SliderPlan(match[1], start, least, most)


def _geometry(text: str) -> tuple[tuple[int, int], tuple[int, int] | None]:
    side, place = r"([1-9][0-9]{0,3})", r"(-?[0-9]{1,5})"
    match = re.fullmatch(rf"{side}x{side}(?:@{place}[x,]{place})?", text)
    if not match:
        raise UsageError(f"-g {text}: write WxH or WxH@XxY, as in 800x600@0x0")
    return (int(match[1]), int(match[2])), (int(match[3]), int(match[4])) if match[3] else None
