"""Everything that yields a History: layouts in memory, logs, snapshots, spools and merges.

`channels` has a history's numbers as series, and reads those that a program exports.
It uses `history`, `target` and `base`.
"""
