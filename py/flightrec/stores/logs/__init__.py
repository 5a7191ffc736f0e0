"""Other programs' text logs as histories. A line's number is its record's order number."""
