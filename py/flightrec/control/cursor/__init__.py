"""Finding a record by number, time or log line, and showing where the cursor is."""
