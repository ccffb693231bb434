"""Plain data and pure functions, with no I/O."""
