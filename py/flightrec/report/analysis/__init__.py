"""What a history says about its program, threads, locks and spans, and the reports of that."""
