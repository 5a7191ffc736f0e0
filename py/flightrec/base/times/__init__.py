"""Times as people write them: reading, placing and printing. Nothing here knows of records."""
