"""One module for each queue, all with the same names.

WORKER                Python's arguments for a worker process
APP                   the ASGI application with `POST /tasks/noop` and `GET /tasks/{id}`
connect(install)      opens connections; with `install`, creates the tables too
enqueue(due)          starts one `journal.no_op`, and returns its id
enqueue_many(dues)    only where the queue has such a call
outcome(id)           for `web`: something true once the task has succeeded
caught_up(count)      a cheap test that these many tasks, which are all there are, have ended
succeeded()           the exact count of stored successes
waiting()             the exact count of tasks not yet started

For `steps`, which is all that DBOS has besides `connect`:

running()             an async context manager, inside which this process runs tasks
start_steps(count)    starts a task whose steps return 0, 1, 2 and so on, and gives its handle
result(handle)        waits for the sum that the task returns
stored_steps(handle)  the results of its steps, read back from the database
"""

import os

URL = os.environ.get("BENCHMARK_URL", "")
APP = "benchmarks.contenders.web:app"
