"""A caller that shares the database, and sends signals in transactions of its own."""

import time

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from longtasks import Conflict, LongTasks, Unavailable


class Sessions:
    def __init__(self, url):
        self._tasks = LongTasks(database_url=url)
        url = url.replace("postgresql:", "postgresql+psycopg:")
        self._engine = create_engine(url, poolclass=NullPool)

    def close(self):
        self._tasks._service.close()

    def send(self, task_id, name, value, pause):
        """Repeats itself until it has committed. A wrong value goes first, and is rolled back."""
        handle = self._tasks.handle(task_id)
        while True:
            try:
                with Session(self._engine) as session:
                    handle.send_sync(name, "rolled back", session=session)
                    session.rollback()
                    handle.send_sync(name, value, key=value, session=session)
                    time.sleep(0.02)  # so that the task sometimes opens its wait meanwhile
                    return session.commit()
            except Conflict:  # the task has ended
                return None
            except (DBAPIError, Unavailable):
                pause(0.1)
