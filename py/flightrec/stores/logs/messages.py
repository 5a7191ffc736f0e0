"""What a line says besides its time: its message, its level and perhaps its thread."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from flightrec.base.escaping import without_colours
from flightrec.base.levels import LEVELS
from flightrec.base.times.units import MICROSECOND

_SPELLINGS = (
    "trace trc finest finer",
    "debug dbg fine verbose",
    "info inf information notice",
    "warning warn wrn",
    "error err eror severe",
    "critical crit crt fatal ftl panic alert emerg emergency",
)
_LEVELS = {word: number for number, words in enumerate(_SPELLINGS, 1) for word in words.split()}
_TRACE, _DEBUG, _INFO, _WARNING, _ERROR, _CRITICAL = range(1, len(LEVELS) + 1)
_LETTERS = dict(zip("VDIWEF", (_DEBUG, _DEBUG, _INFO, _WARNING, _ERROR, _CRITICAL)))
_REDIS = dict(zip(".-*#", (_DEBUG, _DEBUG, _INFO, _WARNING)))
#: Syslog's priorities.
_PRIORITIES = (_CRITICAL, _CRITICAL, _CRITICAL, _ERROR, _WARNING, _INFO, _INFO, _DEBUG)

_WORD = "|".join(sorted(_LEVELS, key=len, reverse=True))
#: In capitals, or set apart as in "[warn]", "level=warn" and "warn:"; not as a word of a sentence.
_LEVEL = re.compile(
    rf"(?:(?<![\w/.'\"=?&])|(?<=[,;]\")|(?<=^\"))(?:({_WORD.upper()})(?![\w/.=])"
    rf"|(?:(?<=[\[<(|:\t])|(?<=[:\]|-] )|^)((?i:{_WORD}))(?= *[\]>)|:\t]| - )"
    rf"|(?:level|lvl|severity)=\"?((?i:{_WORD}))\b)",
    re.ASCII,
)
_OTHER_LEVEL = re.compile(
    r"<(?P<priority>\d{1,3})>|\d+:[XCSM] (?P<redis>[-.*#]) "
    r"|(?:\d+ +\d+ )?(?P<letter>[VDIWEF])(?:/| \S+ *: )"  # Android
)
_GLOG = re.compile(r"(\d+) \S+:\d+\] ")
#: A level that comes later is part of what the line says.
_HEADING = 100
#: Two shortcuts past `_LEVEL`, which is slow where it finds nothing.
_FIRST_WORDS = {
    spelling: number for word, number in _LEVELS.items() for spelling in (word.upper(), f"[{word}]")
}
_ANY_WORD = re.compile("|".join(dict.fromkeys(word[:3] for word in _LEVELS)))

_MESSAGE_KEYS = ("message", "msg", "log", "event", "@m", "@mt", "Message")
_LEVEL_KEYS = ("level", "severity", "levelname", "lvl", "log.level", "@l", "s", "Level")
_THREAD_KEYS = ("tid", "thread", "thread_id", "threadId")


class Said(NamedTuple):
    message: str
    level: int = 0
    thread: int | None = None
    #: A better time than the one that was found.
    time_ns: int | None = None


def level_of(message: str) -> tuple[int, bool]:
    """With whether the message has a word for it."""
    if level := _FIRST_WORDS.get(message[:12].partition(" ")[0]):
        return level, True
    word = _ANY_WORD.search(message[:_HEADING].lower())
    match = word and _LEVEL.search(message, max(word.start() - len('severity="'), 0), _HEADING)
    level = spelled = _LEVELS[match[match.lastindex or 0].lower()] if match else 0
    if other := _OTHER_LEVEL.match(message):
        if other["priority"]:
            level = _PRIORITIES[int(other["priority"]) % 8]
        else:
            level = _REDIS.get(other["redis"]) or _LETTERS[other["letter"]]
    return level, level == spelled


def said_by_glog(letter: str, message: str) -> Said:
    """Its time begins with the level's letter, and is followed by the thread."""
    thread = _GLOG.match(message)
    return Said(message, _LETTERS.get(letter, 0), _thread(thread[1]) if thread else None)


def said_in_json(line: str, time_key: str) -> Said:
    """A collector may put the sender's name before the object. A broken one is shown as it is."""
    sender, brace, rest = line.partition("{")
    # What is just shallow enough to read may be too deep to write again.
    with suppress(RecursionError):
        if fields := _object_in(brace + rest):
            is_journal = "__REALTIME_TIMESTAMP" in fields
            fields.pop(time_key, None)
            return _said_in_journal(fields) if is_journal else _said_in_object(sender, fields)
    return Said(line, level_of(line)[0])


def _object_in(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except ValueError:
        return {}


def _said_in_object(sender: str, fields: dict[str, Any]) -> Said:
    # A number's meaning depends on the logger: 40 is a warning to pino, and an error to Python.
    words_first = sorted(_LEVEL_KEYS, key=lambda key: not isinstance(fields.get(key), str))
    level = next((n for key in words_first if (n := _json_level(fields, key))), 0)
    key = next((key for key in _MESSAGE_KEYS if isinstance(fields.get(key), str)), None)
    text = fields.pop(key).rstrip("\r\n") if key else ""
    thread = next(filter(None, (_thread(fields.get(key)) for key in _THREAD_KEYS)), None)
    others = (f"{key}={_plain(value)}" for key, value in fields.items())
    message = sender + " ".join([text, *others]).lstrip(" ")
    return Said(_cleaned(message), level or level_of(text)[0], thread)


def _json_level(fields: dict[str, Any], key: str) -> int:
    """Takes the field away if it is one."""
    value, level = fields.get(key), 0
    if isinstance(value, str):
        level = _LEVELS.get(value.lower()) or _LETTERS.get(value, 0)
    elif key == "level" and value in (10, 20, 30, 40, 50, 60):  # Bunyan and pino
        level = int(value) // 10
    if level:
        del fields[key]
    return level


def _plain(value: object) -> str:
    if isinstance(value, str) and value and " " not in value:
        return value
    return json.dumps(value, ensure_ascii=False)


def _said_in_journal(fields: dict[str, Any]) -> Said:
    def text(*keys: str) -> str:
        return next(filter(None, (_journal_text(fields.get(key)) for key in keys)), "")

    name, pid = text("SYSLOG_IDENTIFIER", "_COMM"), text("_PID", "SYSLOG_PID")
    sender = f"{name}[{pid}]: " if pid else f"{name}: " if name else ""
    priority, sent = text("PRIORITY"), text("_SOURCE_REALTIME_TIMESTAMP")
    return Said(
        _cleaned(sender + text("MESSAGE").rstrip("\n")),
        _PRIORITIES[int(priority)] if re.fullmatch("[0-7]", priority) else 0,
        _thread(text("TID") or pid),
        int(sent) * MICROSECOND if re.fullmatch("[1-4][0-9]{15}", sent) else None,
    )


def _journal_text(value: object) -> str:
    """A field is a string, a list of its bytes, or a list of those if it occurs several times."""
    if not isinstance(value, list):
        return "" if value is None else str(value)
    if all(isinstance(each, int) and 0 <= each < 256 for each in value):
        return bytes(value).decode("utf-8", "surrogateescape")
    return " ".join(_journal_text(each) for each in value if not _is_nested(each))


def _is_nested(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, list) for each in value)


def _thread(value: object) -> int | None:
    return int(str(value)) or None if re.fullmatch("[0-9]{1,9}", str(value)) else None


def _cleaned(text: str) -> str:
    """JSON can spell colours, and half a surrogate pair, which stands for no byte."""
    text = without_colours(text)
    return text if text.isascii() else re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text)
