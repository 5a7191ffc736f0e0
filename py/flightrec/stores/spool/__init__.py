"""Spools: a long history on disk, as a directory of segments. docs/spools.md has the format."""
