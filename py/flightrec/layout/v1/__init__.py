"""Format version 1, which native/layout.h defines."""
