"""What records and lock tables say about threads, locks, spans and rates."""
