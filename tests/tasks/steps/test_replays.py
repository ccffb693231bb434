"""Random programs of steps, waits and races: each replay must begin as the run before it did."""

import asyncio
import itertools
import random

import pytest

from longtasks import Context, TaskFailed


def program(dice, depth=0):
    if depth == 3 or (depth and dice.random() < 0.35):
        kind = dice.choice(["step", "step", "fail", "sleep", "signal", "child"])
        return kind, f"{kind} {dice.getrandbits(32)}", dice.randint(1, 4)
    kind = dice.choice(["then", "gather", "group", "race"])
    return kind, [program(dice, depth + 1) for _ in range(dice.randint(2, 3))]


def signals_of(node):
    if isinstance(node[1], list):
        return [name for part in node[1] for name in signals_of(part)]
    return [node[1]] * (node[0] == "signal")


@pytest.mark.parametrize("seed", range(6))
def test_a_replay_sees_what_the_earlier_runs_saw(tasks, kit, seed):
    dice, runs, ran = random.Random(seed), [], []
    tree = program(dice)

    async def work(name: str, rounds: int) -> None:
        ran.append(name)
        for _ in range(rounds * 7):
            await asyncio.sleep(0)
        if name.startswith("fail"):
            raise OSError

    child = tasks.task(work)

    async def run(ctx, node):
        match node:
            case "then", parts:
                for part in parts:
                    await run(ctx, part)
            case "gather", parts:
                await asyncio.gather(*(run(ctx, part) for part in parts))
            case "group", parts:
                async with asyncio.TaskGroup() as group:
                    for part in parts:
                        group.create_task(run(ctx, part))
            case "race", parts:
                racing = [asyncio.create_task(run(ctx, part)) for part in parts]
                try:
                    await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in racing:
                        task.cancel()
            case kind, name, size:
                try:
                    if kind == "sleep":
                        await ctx.sleep(name, size * 3600)
                    elif kind == "signal":
                        await ctx.receive(name, None, timeout=size * 3600)
                    else:
                        await ctx.step(name, child if kind == "child" else work, name, size)
                except (TaskFailed, TimeoutError):
                    name += " raised"
                runs[-1].append(name)

    @tasks.task(retention="30d")
    async def flow(ctx: Context) -> None:
        runs.append([])
        await run(ctx, tree)
        await ctx.sleep("a last replay", "1d")

    handle, names = flow.enqueue_sync(), signals_of(tree)
    for name in dice.sample(names, len(names)):
        kit.advance(dice.choice([0, 0, 3000]))
        handle.send_sync(name)
    kit.advance("9d")
    assert (handle.get_sync().status, handle.get_sync().attempts) == ("succeeded", 1)
    assert len(runs) > 1
    assert len(ran) == len(set(ran))
    for earlier, later in itertools.pairwise(runs):
        assert later[: len(earlier)] == earlier
