"""One round: sets the stage, deals out the stories and the faults, and lets everything settle."""

import contextlib
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.support.disks import small_disk
from tests.support.postgres import as_unprivileged

from .. import journal
from ..databases import sql
from . import clock, judge, stories
from .clients import Clients, GaveUp, receiving_webhooks
from .faults import Faults
from .network import Link
from .servers import Nursery, Server
from .sessions import Sessions

MOST_STORIES, MOST_FAULTS = 40, 5  # that go on at once


class Plan(NamedTuple):
    faults: int
    seed: int
    pace: float = 0.9  # seconds from one fault to the next, at the least
    stories: int = 3  # for each fault
    servers: int = 4
    patience: float = 120  # seconds in which no task ends, after which the rest count as lost
    kinds: tuple = ()  # of faults, if not all
    plots: tuple = ()  # of stories, if not all and the culprits


def run(folder, cluster, plan, tell=lambda text: None, imports=()):
    """Returns the journal's entries. With no cluster, the database is SQLite.

    The servers import the modules in `imports`.
    """
    with contextlib.chdir(folder), contextlib.ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk(320))
        except pytest.skip.Exception:
            disk = None
            tell("The disk will not fill: mounting a tmpfs needs root on Linux.")
        url = _database(stack, disk.path if disk else folder, cluster)
        clock.install(url)
        receiver = stack.enter_context(receiving_webhooks())
        nursery = stack.enter_context(contextlib.closing(Nursery(receiver, imports)))
        servers = [_server(stack, nursery, url, cluster, place) for place in range(plan.servers)]
        sessions = stack.enter_context(contextlib.closing(Sessions(url)))
        clients = Clients([server.port for server in servers], sessions)
        return _play(plan, Faults(servers, url, cluster, disk), clients, receiver, tell)


def _database(stack, place, cluster):
    if not cluster:
        return f"sqlite:///{place}/longtasks.db"
    if place.is_mount():  # only the tables: PostgreSQL itself stops when its log has no room
        (space := place / "tables").mkdir()
        if as_unprivileged():
            shutil.chown(space, "nobody")
        sql(cluster.url, f"CREATE TABLESPACE small LOCATION '{space}'")
    sql(cluster.url, f"CREATE DATABASE chaos {'TABLESPACE small' * place.is_mount()}")
    stack.callback(cluster.stop, "immediate")  # before its disk is taken away
    return cluster.url.removesuffix("postgres") + "chaos"


def _server(stack, nursery, url, cluster, place):
    """Links and child processes are costly, so only some servers have them."""
    link = None
    if cluster and place < 2:
        link = stack.enter_context(contextlib.closing(Link(cluster.port)))
        url = url.replace(f":{cluster.port}/", f":{link.port}/")
    queues = None if place == 0 else ["default"]
    return stack.enter_context(Server(nursery, link, database_url=url, queues=queues))


def _deal(dice, shares, only, count):
    """Every kind comes once, if the count allows, and the rest by their shares."""
    shares = {kind: shares[kind] for kind in only or shares}
    kinds = [*shares, *dice.choices(list(shares), list(shares.values()), k=count)][:count]
    return dice.sample(kinds, count)


def _finish(futures):
    for future in futures:
        with contextlib.suppress(GaveUp):  # the judge will find what is missing
            future.result()


def _play(plan, faults, clients, receiver, tell):
    dice, told, harms = random.Random(plan.seed), [], []
    kinds = _deal(dice, faults.shares, plan.kinds, plan.faults)
    plots = _deal(dice, stories.SHARES, plan.plots, plan.faults * plan.stories)
    with ThreadPoolExecutor(MOST_STORIES) as callers, ThreadPoolExecutor(MOST_FAULTS) as harmers:

        def begin(plot):
            own_dice = random.Random(f"{plan.seed} {len(told)}")
            story = stories.Story(str(len(told)), own_dice, clients, receiver, faults.version)
            told.append(callers.submit(getattr(story, plot)))

        try:
            for step, kind in enumerate(kinds):
                for plot, every in stories.CULPRITS.items():
                    if step % every == 0 and not plan.plots:
                        begin(plot)
                for _ in range(plan.stories):
                    # On a starved machine the work would pile up, so it is thinned out.
                    if sum(not story.done() for story in told) < MOST_STORIES:
                        begin(plots.pop())
                    time.sleep(plan.pace / plan.stories)
                harms.append(harmers.submit(faults.strike, kind, random.Random(dice.random())))
                while sum(not harm.done() for harm in harms) > MOST_FAULTS:
                    time.sleep(0.05)
                if (step + 1) % 50 == 0:
                    tell(f"{step + 1} of {plan.faults} faults")
            _finish(harms)
            faults.finish_deploy()
            journal.note("calm")
            clients.moved_at, clients.patience = time.monotonic(), plan.patience
            _finish(told)
            return _settle(clients, callers)
        finally:
            clients.patience = 0


def _settle(clients, readers):
    """Returns the journal as it was when nothing more was owed, since the jobs go on."""
    asked = set()
    with contextlib.suppress(GaveUp):
        while True:
            log = judge.Journal(entries := journal.read())
            if unasked := log.owed - asked:
                asked |= unasked
                _finish([readers.submit(clients.record, task_id) for task_id in sorted(unasked)])
            elif any(judge.still_to_come(log)):
                clients.pause(1)
            else:
                return entries
    return journal.read()
