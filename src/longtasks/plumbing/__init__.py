"""What knows nothing of tasks: threads and loops, the operating system, JSON text and durations."""
