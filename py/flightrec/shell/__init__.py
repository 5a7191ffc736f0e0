"""The `flightrec` command."""
