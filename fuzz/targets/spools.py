"""A spool: mostly what is in its frames and blocks, and sometimes its bytes."""

import os

from flightrec.spool.segments import ABOUT, CLOSING, INDEX
from fuzz.damage import DamagedFile
from fuzz.frames import read_with_damaged_frames

os.mkdir("damaged")
_segment = min(os.listdir("samples/spool"))
_file = DamagedFile(f"spool/{_segment}", path=f"damaged/{_segment}")


def check(data):
    if data and data[0] >= 224:
        _file.check(data)
    else:
        read_with_damaged_frames("samples/spool", (None, ABOUT, None, INDEX, CLOSING), data)
