"""Format version 1, which native/store/layout.h defines."""
