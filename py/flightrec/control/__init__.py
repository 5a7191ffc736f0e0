"""What acts on a program or keeps a place in its history: traces, cursor, stops and probes.

It reaches a front end only through `commands`, and uses the packages before that.
"""
