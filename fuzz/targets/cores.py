"""A core's segments and notes, the anchors, and the memory layout."""

from fuzz import PARTS
from fuzz.damage import DamagedFile, one_of

check = one_of([DamagedFile(f"{part}.core").check for part in PARTS])
