"""A snapshot from `save`: mostly what is in its frames, and sometimes its bytes."""

from flightrec.snapshot.frames import BLOCK, CLOSING
from fuzz.damage import DamagedFile
from fuzz.frames import read_with_damaged_frames

_file = DamagedFile("snapshot")


def check(data):
    if data and data[0] >= 224:
        _file.check(data)
    else:
        read_with_damaged_frames("samples/snapshot", (BLOCK, CLOSING), data)
