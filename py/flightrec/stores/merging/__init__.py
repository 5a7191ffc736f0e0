"""One timeline from many processes and hosts. docs/reference/spools.md says how they align."""

from __future__ import annotations

from collections.abc import Sequence

from flightrec.history.base import History
from flightrec.stores.merging.timeline import MergedHistory


def merge_histories(label: str, histories: Sequence[History]) -> History:
    """Histories that are open already, and come from one SOURCE."""
    return MergedHistory([(label, history) for history in histories])
