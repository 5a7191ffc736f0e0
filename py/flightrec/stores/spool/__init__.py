"""Spools: a long history on disk, in segments. docs/reference/file-formats.md has the format."""
