"""An input as a list of edits to a sound file. Most of a file is zeros or is never read, so
mutating its bytes blindly would change little."""

import base64
import json
import os
import random
import re
import shutil
import struct
from unittest import mock

from fuzz import commands

_CHOICES = 2  # bytes before the edits: for `commands.read`, and for `one_of`
_EDIT = struct.Struct("<HBQ")  # where, how, with what
_MOST_EDITS = 11
_WORD = 8
_TEXT = re.compile(rb"(?:[ -~]\0?)+")
_EXTREMES = (0, 1, 2, 3, 255, 1 << 16, 1 << 20, 1 << 31, (1 << 32) - 1, 1 << 40, 1 << 62, 1 << 63)
_ODD_TEXTS = (
    "",
    "\033[2J\n",
    "\udcff",
    "\ud800",
    "a\0b",
    "%n%*d%9$s",
    "{0}%(",
    "/",
    ">",
    "x" * 5000,
)


def edits_in(data):
    count = min((len(data) - _CHOICES) // _EDIT.size, _MOST_EDITS)
    return [_EDIT.unpack_from(data, _CHOICES + index * _EDIT.size) for index in range(count)]


def one_of(checks):
    """A check that gives each input to one of these. An empty input goes to all."""

    def check(data):
        for each in [checks[data[1] % len(checks)]] if len(data) >= _CHOICES else checks:
            each(data)

    return check


def mutate(data, _most_bytes, seed):
    """New edits, after up to two of an input that reached new code. Most edits are harmless."""
    chance = random.Random(seed)
    count = min(chance.choice((0, 0, 1, 2)), len(edits_in(data)))
    kept = data[1 : _CHOICES + _EDIT.size * count] if count else chance.randbytes(1)
    return chance.randbytes(1) + kept + chance.randbytes(_EDIT.size * chance.choice((1, 3, 9)))


def edit_bytes(data, at, how, operand, donor):
    """The word at `at`, edited. `donor` is another place in the data."""
    word, other = (int.from_bytes(data[each : each + _WORD], "little") for each in (at, donor))
    extreme, half = _EXTREMES[operand % len(_EXTREMES)], 32 * (how >> 7)
    choices = (
        operand,
        extreme,
        ~extreme,
        other,
        word ^ 1 << operand % 64,
        word + (operand % 256 - 128),
        word & ~(255 << operand % 8 * 8) | (operand >> 8 & 255) << operand % 8 * 8,
        word & ~(0xFFFFFFFF << half) | (extreme & 0xFFFFFFFF) << half,
    )
    return (choices[how % len(choices)] % (1 << 64)).to_bytes(_WORD, "little")


class DamagedFile:
    """A copy of a sample, whose edits fall on the words that a reader looks at."""

    def __init__(self, sample, read=commands.read):
        """If the sample is a file in a directory, that directory is the source."""
        self._path, self._source, self._read = sample, sample.partition("/")[0], read
        os.makedirs(os.path.dirname(sample) or ".", exist_ok=True)
        with open(shutil.copyfile(f"samples/{sample}", sample), "rb") as file:
            self._sound = file.read()
        self._places = self._places_read()

    def _places_read(self):
        inode, pread, places = os.stat(self._path).st_ino, os.pread, set()

        def watch(descriptor, size, offset):
            if os.fstat(descriptor).st_ino == inode:
                places.update(range(offset // _WORD * _WORD, offset + size, _WORD))
            return pread(descriptor, size, offset)

        with mock.patch("os.pread", watch):
            self._read(self._source, b"")
        return list(filter(self._is_worth_editing, sorted(places)))

    def _is_worth_editing(self, at):
        """A zero beside something else is a field. Of spare room none is, and of text a little."""
        around = self._sound[max(at - _WORD, 0) : at + 2 * _WORD]
        return at % 64 == 0 if _TEXT.fullmatch(around) else any(around)

    def check(self, data):
        places, size = self._places, len(self._sound)
        with open(self._path, "r+b", buffering=0) as file:
            changed = []
            for where, how, operand in edits_in(data):
                at = places[(where | operand >> 60 << 16) % len(places)]
                if how == 255:
                    file.truncate(at)
                    changed.append((at, size))
                    break
                donor = places[operand % len(places)]
                word = edit_bytes(self._sound, at, how, operand, donor)
                os.pwrite(file.fileno(), word[: size - at], at)
                changed.append((at, at + _WORD))
            try:
                self._read(self._source, data)
            finally:
                for start, end in changed:
                    os.pwrite(file.fileno(), self._sound[start:end], start)


def edit_frame(data, edits):
    """What a checksum protects: a JSON text, perhaps with a newline and bytes after it."""
    text, newline, rest = data.partition(b"\n")
    tree, rest = [json.loads(text)], bytearray(rest)
    for where, how, operand in edits:
        if rest and how % 4 == 0:
            at = where % len(rest)
            rest[at : at + _WORD] = edit_bytes(rest, at, how // 4, operand, operand % len(rest))
            continue
        chance = random.Random(where)
        if how % 4 == 3 and isinstance(tree[0], dict) and _edit_attachment(tree[0], chance):
            continue
        parent, key = _some_node(tree, chance)
        if how % 16 == 1 and parent is not tree:
            del parent[key]
        elif how % 16 == 2:
            parent[key] = chance.choice([None, True, -1, 0.5, "", [], [[]], {}, [0, 0]])
        else:
            parent[key] = _of_same_type(parent[key], operand)
    return json.dumps(tree[0]).encode() + newline + rest


def _edit_attachment(root, chance):
    """Within its base64: a schedule is words, and the kernel's table JSON. False without any."""
    attachments = root.get("attachments")
    if not (isinstance(attachments, dict) and attachments):
        return False
    name = chance.choice(sorted(attachments))
    where, how, operand = _EDIT.unpack(chance.randbytes(_EDIT.size))
    try:
        data = bytearray(base64.b64decode(attachments[name]))
        if data.startswith(b"{"):
            data = edit_frame(data, [(where, how, operand)])
        else:
            places = [at for at in range(0, len(data), _WORD) if any(data[at : at + _WORD])]
            at = chance.choice(places)
            data[at : at + _WORD] = edit_bytes(data, at, how, operand, chance.choice(places))
    except (ValueError, TypeError, IndexError):  # it is empty, or an earlier edit has replaced it
        return False
    attachments[name] = base64.b64encode(data).decode()
    return True


def _some_node(tree, chance):
    """Each branch is as likely as its siblings, so that long lists do not get all the edits."""
    parent, key = tree, 0
    while isinstance(node := parent[key], (dict, list)) and node and chance.random() < 0.93:
        parent, key = (
            node,
            chance.choice(list(node) if isinstance(node, dict) else range(len(node))),
        )
    return parent, key


def _of_same_type(value, operand):
    if isinstance(value, str):
        return _ODD_TEXTS[operand % len(_ODD_TEXTS)]
    if isinstance(value, list):
        return value[::-1] if operand % 2 else 2 * value
    numbers = (*_EXTREMES, 1 << 64, 10**400)
    return numbers[operand % len(numbers)] * (-1 if operand >> 8 & 1 else 1)
