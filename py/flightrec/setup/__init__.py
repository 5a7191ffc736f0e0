"""The user's machine: its compiler, its debuggers and their init files, and where its cores go.

It reads no history, and uses only `base`.
"""
