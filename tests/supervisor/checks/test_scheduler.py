"""The scheduler on a mock clock. Here a check's command is the seconds that it takes."""

import contextlib
import math
from dataclasses import replace

import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from gates.runs import CheckRun
from supervisor.checks.request import CheckRequest, CheckTarget, Purpose
from supervisor.checks.scheduler import Scheduler, results_of
from supervisor.git.store import Revision


def request(tree, seconds, *, commit="commit", number=0):
    return CheckRequest(CheckTarget(Revision(commit, tree), tree), str(seconds), number=number)


class Copies:
    """They are dicts. It fails a test that runs a check on a used one."""

    def __init__(self, *, to_make=1):
        self.copies, self.started = [], []
        self._to_make = to_make

    async def make_copy(self):
        await trio.sleep(self._to_make)
        self.copies.append({"used": False})
        return self.copies[-1]

    async def run(self, copy, request, time_is_up):
        assert not copy["used"]
        copy["used"] = True
        self.started.append(request.tree)
        began = trio.current_time()
        with trio.move_on_after(float(request.command)) as working:
            await time_is_up()
        limit = None if working.cancelled_caught else "time"
        return CheckRun(request.command, request.tree, 0, trio.current_time() - began, "", limit)

    async def reset(self, copy):
        await trio.lowlevel.checkpoint()
        copy["used"] = False


@contextlib.asynccontextmanager
async def serving(work, copies=1):
    scheduler = Scheduler(work, copies)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(scheduler.serve)
        with trio.fail_after(1000):
            yield scheduler
        nursery.cancel_scope.cancel()


async def test_a_check_runs_once_for_each_tree_and_number(autojump_clock):
    async with serving(work := Copies()) as scheduler:
        first = await scheduler.submit(request("a", 5)).result()
        assert await scheduler.submit(request("a", 5, commit="another")).result() is first
        assert await scheduler.submit(request("a", 5, number=1)).result() is not first
    assert work.started == ["a", "a"]


async def test_needed_checks_go_first_and_otherwise_the_order_of_asking_holds(autojump_clock):
    async with serving(work := Copies()) as scheduler:
        checks = [scheduler.submit(request(tree, 1), ahead=tree in "ac") for tree in "abcd"]
        await results_of(checks)
    assert work.started == list("bdac")


async def test_a_first_run_goes_before_a_repeat_even_on_another_tree(autojump_clock):
    repeat = replace(request("a", 1, number=1), purpose=Purpose.REPEAT)
    async with serving(work := Copies()) as scheduler:
        await results_of([scheduler.submit(r) for r in (request("a", 1), repeat, request("b", 1))])
    assert work.started == list("aba")


async def test_a_run_started_ahead_gives_way_and_runs_again_later(autojump_clock):
    async with serving(work := Copies()) as scheduler:
        ahead = scheduler.submit(request("ahead", 100), ahead=True)
        await trio.sleep(10)
        await scheduler.submit(request("needed", 5)).result()
        assert trio.current_time() == 15
        assert (await ahead.result()).seconds == 100
    assert work.started == ["ahead", "needed", "ahead"]


async def test_a_run_that_has_become_needed_keeps_its_copy(autojump_clock):
    async with serving(work := Copies()) as scheduler:
        scheduler.submit(request("a", 20), ahead=True)
        await trio.sleep(10)
        await results_of([scheduler.submit(request(tree, 20)) for tree in "ab"])
    assert work.started == ["a", "b"]


async def test_nothing_gives_way_while_a_copy_is_free(autojump_clock):
    async with serving(work := Copies(), 2) as scheduler:
        ahead = scheduler.submit(request("ahead", 50), ahead=True)
        await trio.sleep(10)
        await results_of([scheduler.submit(request("needed", 5)), ahead])
    assert work.started == ["ahead", "needed"]


async def test_cancelling_stops_what_is_unfinished_and_keeps_results(autojump_clock):
    async with serving(work := Copies()) as scheduler:
        await scheduler.submit(request("done", 1)).result()
        unwanted = [scheduler.submit(request(tree, math.inf)) for tree in ("running", "queued")]
        kept = scheduler.submit(request("kept", 1))
        await trio.sleep(10)
        scheduler.cancel([*unwanted, scheduler.submit(request("done", 1))])
        await results_of([kept, scheduler.submit(request("done", 1))])
    assert work.started == ["done", "running", "kept"]


async def test_waiting_for_a_cancelled_check_is_an_error_and_not_a_hang(autojump_clock):
    async with serving(Copies()) as scheduler:
        scheduler.cancel([check := scheduler.submit(request("a", 1))])
        with pytest.raises(RuntimeError, match="was cancelled"):
            await check.result()


async def test_a_time_limit_counts_from_the_start_even_if_it_is_set_later(autojump_clock):
    async with serving(Copies()) as scheduler:
        hanging, queued = (scheduler.submit(request(tree, 100)) for tree in "ab")
        queued.stop_after(30)
        await trio.sleep(20)
        hanging.stop_after(25)
        runs = await results_of([hanging, queued])
    assert [(run.limit, round(run.seconds)) for run in runs] == [("time", 25), ("time", 30)]


@pytest.mark.parametrize(("seconds", "copies"), [(2, 1), (30, 2)])
async def test_a_further_copy_is_made_only_when_it_pays(seconds, copies, autojump_clock):
    async with serving(work := Copies(to_make=10), 2) as scheduler:
        await results_of([scheduler.submit(request(tree, seconds)) for tree in "ab"])
        await trio.sleep(100)
    assert len(work.copies) == copies


STEPS = st.tuples(st.sampled_from("abcde"), st.sampled_from(["need", "ahead", "cancel", "wait"]))


@given(st.lists(STEPS, max_size=12), st.integers(1, 3))
def test_after_any_sequence_each_request_gets_its_own_result(steps, copies):
    async def play():
        async with serving(Copies(), copies) as scheduler:
            for tree, step in steps:
                if step == "wait":
                    await trio.sleep(1.5)
                elif step == "cancel":
                    scheduler.cancel([scheduler.submit(request(tree, 2), ahead=True)])
                else:
                    scheduler.submit(request(tree, 2), ahead=step == "ahead")
            return await results_of([scheduler.submit(request(tree, 2)) for tree in "abcde"])

    runs = trio.run(play, clock=trio.testing.MockClock(autojump_threshold=0))
    assert [(run.tree, run.limit) for run in runs] == [(tree, None) for tree in "abcde"]
