"""A core's segments and notes, the anchors, and the memory layout."""

from fuzz.damage import DamagedFile

check = DamagedFile("core").check
