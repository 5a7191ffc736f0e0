"""A place in a Python program that records, and the C sites that it has needed so far."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from math import isfinite
from sys import _getframe
from types import FrameType
from typing import Any

from flightrec.base.values import WITHHELD_TEXT, Kind
from flightrec.writer import library
from flightrec.writer.formats import MOST_ARGUMENTS, NARROW, TEXT, WIDE, Translation, translate
from flightrec.writer.library import c_text

#: Takes the recorder and the arguments. It raises, having recorded nothing, if they do not fit.
Writer = Callable[[Any, tuple[Any, ...]], None]

#: Sites are never freed, so a statement whose format keeps changing soon gets no more of them.
_MOST_WRITERS = 16
#: Enough to get through `logging` and a wrapper or two.
_MOST_CALLERS = 16
#: What the library copies of one string, unless it is told otherwise.
_STRING_SIZE = 128
#: FLIGHTREC_SITE_LEVEL_SHIFT
_LEVEL_SHIFT = 4


class Statement:
    def __init__(
        self, file: str, line: int, function: str, owner: object = None, level: int = 0
    ) -> None:
        """`owner` is kept alive, so that its id stands for it."""
        self._place = c_text(file), min(max(line, 0), (1 << 32) - 1), c_text(function)
        self._owner = owner
        self._flags = level << _LEVEL_SHIFT
        #: By format and types of the arguments.
        self.writers: dict[tuple[Any, ...], Writer] = {}
        self._wider: dict[tuple[Any, ...], Writer | None] = {}
        self._text_sites: dict[int, Any] = {}

    def record(self, info: Any, format: Any, args: tuple[Any, ...], *, strings: bool) -> None:
        """Whatever the format and the arguments are. Without `strings`, only a literal is kept."""
        if type(format) is str and ((args and strings) or self._is_constant(format, args)):
            key = format, *map(type, args)
            for width in (NARROW, WIDE, TEXT):
                writer = self._writer(key, width)
                if writer is None:
                    break
                try:
                    writer(info, args)
                except Exception:
                    continue
                return
        self.record_text(info, _message(format, args) if strings else WITHHELD_TEXT)

    def _is_constant(self, text: str, args: tuple[Any, ...]) -> bool:
        """An f-string is no format, but data: it must not fill the sites, nor escape --redact."""
        if "%" in text and not args:
            return False
        if (text, *map(type, args)) in self.writers:
            return True
        frame: FrameType | None = _getframe(2)
        for _ in range(_MOST_CALLERS):
            if frame is None or any(each is text for each in frame.f_code.co_consts):
                return frame is not None
            frame = frame.f_back
        return False

    def record_text(self, info: Any, text: str) -> None:
        """In as many strings as it takes; readers join them, even within a character."""
        data = c_text(text.removesuffix("\n"))
        count = min(max(-(-len(data) // _STRING_SIZE), 1), MOST_ARGUMENTS)
        last = (count - 1) * _STRING_SIZE
        parts = [data[at : at + _STRING_SIZE] for at in range(0, last, _STRING_SIZE)]
        packed = bytes(8 * count) + b"\0".join([*parts, data[last:][: _STRING_SIZE + 1], b""])
        site = self._text_sites.get(count) or self._site("%s" * count, [Kind.POINTER] * count)
        if site:
            self._text_sites[count] = site
            library.load()[1].flightrec_record_packed(info, site, packed, len(packed))

    def _writer(self, key: tuple[Any, ...], width: int) -> Writer | None:
        if (key, width) not in self._wider:
            if len(self._wider) >= _MOST_WRITERS:
                return None
            translation = translate(key[0], key[1:], width)
            writer = translation and self._make_writer(translation, key[1:])
            self._wider[key, width] = writer
            if writer and width != TEXT:  # once a value has needed 64 bits, others will
                self.writers[key] = writer
            return writer
        return self._wider[key, width]

    def _site(self, format: str, kinds: list[Kind]) -> Any:
        ffi, lib = library.load()
        site = ffi.new("struct flightrec_site *")
        packed_kinds = sum(kind << 4 * index for index, kind in enumerate(kinds))
        is_made = lib.flightrec_site_for(
            c_text(format), *self._place, len(kinds), packed_kinds, self._flags, site
        )
        return site if is_made else None

    def _make_writer(self, translation: Translation, types: tuple[type, ...]) -> Writer | None:
        arguments = translation.arguments
        site = self._site(translation.format, [argument.kind for argument in arguments])
        if site is None:
            return None
        call = library.load()[1].flightrec_record_packed
        # Generated, because a loop over the arguments would cost more than the call itself. Only
        # indices go into the source, and nothing of the format.
        scope: dict[str, Any] = {"call": call, "site": site, "c_text": c_text, "isfinite": isfinite}
        scope["pack"] = struct.Struct("=" + "".join(each.code for each in arguments)).pack
        names = [f"a{index}" for index in range(len(arguments))]
        numbers = [name for name, each in zip(names, arguments) if not each.spec]
        lines = ["def write(info, args):", f" [{', '.join(names)}] = args"]
        packed = f"pack({', '.join(numbers)})"
        for name, each, kind in zip(names, arguments, types):
            if each.kind == Kind.DOUBLE:  # C spells and pads the others differently
                lines.append(f" if not isfinite({name}): raise ValueError")
            elif each.spec:
                scope[f"spec_{name}"] = each.spec
                text = name if kind is str and each.spec == "%s" else f"spec_{name} % ({name},)"
                lines.append(f" {name} = {text}")
                # ASCII without NUL, as nearly all is, needs no escapes.
                is_plain = f"{name}.isascii() and '\\0' not in {name}"
                packed += f" + ({name}.encode() if {is_plain} else c_text({name})) + b'\\0'"
        lines += [f" packed = {packed}", " call(info, site, packed, len(packed))"]
        exec("\n".join(lines), scope)
        writer: Writer = scope["write"]
        return writer


def _message(format: Any, args: tuple[Any, ...]) -> str:
    """`format % args`; and if that fails, what there is to show of both."""
    text = _shown(str, format)
    try:
        is_mapping = len(args) == 1 and isinstance(args[0], Mapping) and "%(" in text
        return str(text % (args[0] if is_mapping else args))
    except Exception as error:
        if not args:
            return text
        listed = ", ".join(_shown(repr, each) for each in args)
        return f"{text} % ({listed}) failed: {_shown(str, error)}"


def _shown(show: Callable[[Any], str], value: Any) -> str:
    try:
        return show(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"
