"""A snapshot from `save` or `hunt`: mostly what is in its frames, and sometimes its bytes."""

from functools import partial

from flightrec.stores.snapshot.frames import BLOCK, CLOSING
from fuzz import PARTS
from fuzz.damage import DamagedFile, one_of
from fuzz.frames import read_with_damaged_frames

_NAMES = [f"{part}.snapshot" for part in (*PARTS, "hunted")]
_frames = [partial(read_with_damaged_frames, f"samples/{n}", (BLOCK, CLOSING)) for n in _NAMES]
check = one_of([*(DamagedFile(name).check for name in _NAMES), *5 * _frames])
