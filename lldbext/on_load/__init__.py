"""Each module here has `on_load(front)`, called once as the debugger loads us.

That time is the user's: import next to nothing, and use `front.host` only in callbacks.
"""
