"""One timeline from many processes and hosts. docs/reference/spools.md says how they align."""
