"""Everything that yields a History: layouts in memory, logs, snapshots, spools and merges.

A new kind of source is one file in `sources/`. It uses `history`, `target` and `base`.
"""
