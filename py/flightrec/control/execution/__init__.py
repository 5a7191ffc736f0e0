"""Moving the program: running to a record, stopping at records, and probes.

The logic is here, once. `service` and `probing` say what a debugger must provide for it.
"""
