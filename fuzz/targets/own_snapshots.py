"""The pieces of a snapshot that `flightrec_save` wrote."""

from fuzz.damage import DamagedFile

check = DamagedFile("own_snapshot").check
