"""The original library's memory layout."""

from fuzz.damage import DamagedFile

check = DamagedFile("original_core").check
