"""Running tasks: the slots, one attempt from claim to end, the executors, and upkeep."""
