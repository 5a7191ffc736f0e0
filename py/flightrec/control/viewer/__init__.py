"""`flightrec view`.

`app` runs Textual, `keys` turns keys into calls of the `browser`, and `screen` paints what that
holds. They never read a history: `jobs` do, so that no key waits for a read.
"""
