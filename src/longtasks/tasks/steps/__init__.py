"""Steps and waits: what lets a task's function run again from the top and go on where it was."""
