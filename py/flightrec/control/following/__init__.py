"""Reading a program while it runs: what `follow` and `spool` have in common."""
