"""Snapshots: a history in one self-contained file. docs/snapshot-format.md has the format."""

from __future__ import annotations

from flightrec.snapshot.frames import MAGIC
from flightrec.snapshot.reader import SnapshotHistory
from flightrec.snapshot.writer import write_snapshot

__all__ = ["MAGIC", "SnapshotHistory", "write_snapshot"]
