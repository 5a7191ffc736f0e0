"""The memory layout, in a ring file."""

from fuzz import PARTS
from fuzz.damage import DamagedFile, one_of

check = one_of([DamagedFile(f"{part}.ring_file").check for part in PARTS])
