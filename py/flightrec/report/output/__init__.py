"""Records as text, JSON and CSV, and the files that they go to."""
