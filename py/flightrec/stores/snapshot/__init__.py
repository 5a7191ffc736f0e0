"""Snapshots from `save`: a history in one file. docs/reference/file-formats.md has the format.

One from `flightrec_save` holds the store's memory instead, and target/pieces.py reads that.
"""

from __future__ import annotations

from flightrec.stores.snapshot.frames import MAGIC
from flightrec.stores.snapshot.reader import SnapshotHistory
from flightrec.stores.snapshot.writer import write_snapshot

__all__ = ["MAGIC", "SnapshotHistory", "write_snapshot"]
