"""The types that a record's arguments may have, under their public name."""

from flightrec.base.values import Blob, CutText, Kind, Lost, Pointer, Text, Value

__all__ = ["Blob", "CutText", "Kind", "Lost", "Pointer", "Text", "Value"]
