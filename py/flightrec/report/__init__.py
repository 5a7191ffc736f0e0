"""What is made of a History: lines, JSON, statistics, locks, plots, exports and the scope.

A new export format is one file in `exports/`. It uses `sources` and the packages before that.
"""
