"""A core that is compressed, or in an apport report. Damage falls on the core or on its packing."""

import base64
import bz2
import gzip
import lzma
from functools import partial
from pathlib import Path

import lz4.frame
import zstandard

from fuzz import commands
from fuzz.damage import DamagedFile, edit_bytes, edits_in, one_of

_CORE = "values.core"
_REPORT = (
    b"ProblemType: Crash\nDate: Tue Mar  3 12:00:00 2026\nExecutablePath: /opt/sample\n"
    b"ProcStatus:\n Name:\tsample\n Pid:\t77\nSignal: 6\nCoreDump: base64\n%sUserGroups: adm\n"
)


def _in_report(core):
    lines = base64.encodebytes(gzip.compress(core, 1, mtime=0)).splitlines(keepends=True)
    return _REPORT % b"".join(b" " + line for line in lines)


def _read_packed(packed, data):
    Path("packed").write_bytes(packed)
    commands.read("packed", data or b"\0")


def _damage_packing(sound, data):
    """Half of the edits fall on the head, where the fields are."""
    packed = bytearray(sound)
    for where, how, operand in edits_in(data):
        at = where % 256 if operand % 2 else (operand >> 8) % len(sound)
        if how % 16 == 15:
            del packed[at:]
            break
        packed[at : at + 8] = edit_bytes(sound, at, how, operand, where % len(sound))
    _read_packed(packed, data)


def _pack_damaged(path, data):
    if not data:
        commands.run(path, ("status",), ("dump",))  # which shows the words that are worth editing
    _read_packed(zstandard.compress(Path(path).read_bytes(), 1), data)


_PACKERS = (
    _in_report,
    zstandard.compress,
    lz4.frame.compress,
    partial(gzip.compress, compresslevel=1, mtime=0),
    partial(lzma.compress, preset=0),
    partial(bz2.compress, compresslevel=1),
)
_sound = Path("samples", _CORE).read_bytes()
_packings = [partial(_damage_packing, pack(_sound)) for pack in _PACKERS]
check = one_of([*_packings, _packings[0], *3 * [DamagedFile(_CORE, _pack_damaged).check]])
