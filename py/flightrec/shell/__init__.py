"""The `flightrec` command.

It is to a terminal what gdbext/ and lldbext/ are to the debuggers, and nothing uses it.
"""
