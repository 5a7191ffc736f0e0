"""The adapter for LLDB. `command script import entry/flightrec_lldb.py` loads it."""
