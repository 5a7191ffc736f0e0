"""Another program's log, plain or compressed. Any text is taken for one, so this kind is last."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.target import apport
from flightrec.target.codecs import codec_of

if TYPE_CHECKING:
    from flightrec.sources import Options
    from flightrec.stores.logs.history import LogHistory

_UTF_16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def recognises(path: str, head: bytes) -> bool:
    if codec_of(head):
        from flightrec.target.compressed import CompressedFile

        with closing(CompressedFile(path)) as file:
            head = file.read_up_to(0, 4096)
        if apport.is_report(head):
            raise FlightrecError(f"{path} is a compressed apport report: unpack it first")
    if head.startswith(b"\x7f"):  # a core or an image, which can be mostly zeros and text
        return False
    if head.startswith(_UTF_16) and head.count(0) > len(head) // 4:
        raise _refusal(path, "it is UTF-16, which `iconv -f UTF-16 -t UTF-8` converts")
    text = head.strip(b"\0")
    controls = len(text) - len(text.translate(None, bytes((*range(1, 8), *range(14, 27), 127))))
    is_holed = b"\0" in text and b"\n" not in text.partition(b"\0")[0]
    return bool(text) and not is_holed and controls * 50 <= len(text)


def open_history(path: str, options: Options) -> LogHistory:
    return open_files([path], options)


def open_files(paths: Sequence[str], options: Options) -> LogHistory:
    """The files of one log, the oldest first."""
    from flightrec.stores.logs.history import LogHistory, NoTimesError

    try:
        return LogHistory(paths, options.logs, options.progress)
    except NoTimesError as reason:
        raise _refusal(paths[-1], str(reason)) from None


def _refusal(path: str, reason: str) -> FlightrecError:
    with open(path, "rb") as file:
        what = "holds no core" if codec_of(file.read(16)) else "is not a core"
    return FlightrecError(f"{path} {what}, and cannot be read as a log: {reason}")
