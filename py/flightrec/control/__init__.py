"""What acts on a program or keeps a place in its history.

That is starting it, schedules and hunts, following it, traces, the cursor, stops and the viewer.
It reaches a front end only through `commands`, and uses the packages before that.
"""
