"""Sends `logging` to a recorder."""

from __future__ import annotations

import logging
from functools import lru_cache

from flightrec.base.levels import LEVELS
from flightrec.base.values import WITHHELD_TEXT
from flightrec.writer.recorder import MOST_STATEMENTS, Recorder
from flightrec.writer.statements import Statement

_statement_at = lru_cache(maxsize=MOST_STATEMENTS)(Statement)


class Handler(logging.Handler):
    """Records each log call with its level and place, and a traceback line by line.

    Without a formatter the format and arguments stay apart, and numbers stay numbers.
    """

    def __init__(
        self,
        recorder: Recorder | str = "logging",
        size: int = 4096,
        description: str = "Python's logging",
        level: int | str = logging.NOTSET,
    ) -> None:
        self.recorder = (
            recorder if isinstance(recorder, Recorder) else Recorder(recorder, size, description)
        )
        super().__init__(level)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            statement, info = _statement_of(record), self.recorder._info
            strings = self.recorder.strings
            is_simple = not (
                self.formatter or record.exc_info or record.exc_text or record.stack_info
            )
            if is_simple and record.args and isinstance(record.args, tuple):
                statement.record(info, record.msg, record.args, strings=strings)
            elif (
                is_simple and not record.args and type(record.msg) is str and "%" not in record.msg
            ):
                statement.record(info, record.msg, (), strings=strings)
            elif not strings:
                statement.record_text(info, WITHHELD_TEXT)
            else:
                for line in self.format(record).split("\n"):
                    statement.record_text(info, line)
        except Exception:
            self.handleError(record)


def _statement_of(record: logging.LogRecord) -> Statement:
    place = record.pathname or "", record.lineno or 0, record.funcName or ""
    # logging's levels are the multiples of ten, and what lies below DEBUG is trace.
    level = min(max((record.levelno or logging.NOTSET) // 10, 0) + 1, len(LEVELS))
    return _statement_at(*place, level=level)
