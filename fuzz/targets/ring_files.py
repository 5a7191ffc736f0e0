"""The memory layout, in a ring file."""

from fuzz.damage import DamagedFile

check = DamagedFile("ring_file").check
