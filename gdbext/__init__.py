"""The adapter for GDB. `source load.py` loads it."""
