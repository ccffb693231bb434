"""Where a task's code runs. Each executor is an `interface.Executor`."""
