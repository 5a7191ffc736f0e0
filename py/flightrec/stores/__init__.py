"""Everything that yields a History: layouts in memory, logs, snapshots, spools and merges.

It uses `history`, `target` and `base`.
"""
