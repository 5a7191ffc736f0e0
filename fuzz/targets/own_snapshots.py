"""The pieces of a snapshot that `flightrec_save` or an incident wrote."""

from fuzz import PARTS
from fuzz.damage import DamagedFile, one_of

check = one_of([DamagedFile(f"{part}.own_snapshot").check for part in PARTS])
