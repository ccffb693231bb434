import pytest

from longtasks import testing


@pytest.fixture
def kit(tasks, database_url):
    with testing.isolated(tasks, database_url=database_url, now="2027-01-01T00:00Z") as kit:
        yield kit
