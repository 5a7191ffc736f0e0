"""Recorded numbers as channels: from a history, or from the file that a program exports to."""
