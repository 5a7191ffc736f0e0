"""A spool: mostly what is in its frames and blocks, and sometimes its bytes."""

from functools import partial

from flightrec.stores.spool.segments import ABOUT, CLOSING, INDEX
from fuzz import PARTS
from fuzz.damage import DamagedFile, one_of
from fuzz.frames import read_with_damaged_frames

_NAMES = [f"{part}.spool" for part in PARTS]
_KINDS = (None, ABOUT, None, INDEX, CLOSING)
_frames = [partial(read_with_damaged_frames, f"samples/{name}", _KINDS) for name in _NAMES]
check = one_of([*(DamagedFile(f"{n}/0000000001.segment").check for n in _NAMES), *5 * _frames])
