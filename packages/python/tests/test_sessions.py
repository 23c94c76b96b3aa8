"""A call belongs to the session that its code stands in, and to no other."""

import asyncio
import contextlib
import gc
import inspect

import pytest

from sharedos import Kernel, NoSession, current_call, current_session, tool


@tool("job.who")
def who() -> str:
    return current_call().tenant


@tool("job.awho")
async def awho() -> str:
    assert current_session().tenant.id == current_call().tenant
    return current_call().tenant


def sessions(store=None):
    kernel = Kernel(store, tools=[who, awho])
    tenants = [kernel.tenant(id, owner="human:ana") for id in "ab"]
    for tenant in tenants:
        tenant.grant("agent:desk", "call", "job:/tools")
    return [tenant.session("agent:desk", "t") for tenant in tenants]


def stream(session):
    with session:
        yield who()
        yield who()


def test_generators_keep_their_own_sessions():
    a, b = sessions()
    assert list(zip(stream(a), stream(b), strict=True)) == [("a", "b")] * 2
    items = stream(a)
    with b:
        assert (next(items), who()) == ("a", "b")
    with b:
        assert (list(items), who()) == (["a"], "b")
    with pytest.raises(NoSession):
        who()


def test_an_async_generator_that_is_left_takes_its_session_with_it():
    a, b = sessions()

    async def items():
        async with a:
            yield await asyncio.create_task(awho())

    async def consume():
        generator = items()
        with b:
            assert (await anext(generator), who()) == ("a", "b")
            await asyncio.ensure_future(generator.aclose())
            assert who() == "b"
        with pytest.raises(NoSession):
            who()

    asyncio.run(consume())


def test_a_context_manager_enters_a_session_for_its_caller():
    a, b = sessions()

    @contextlib.contextmanager
    def serving(session):
        with session:
            yield

    with a:
        with serving(b):
            assert who() == "b"
        with contextlib.ExitStack() as stack:
            stack.enter_context(b)
            assert who() == "b"
        assert who() == "a"


def test_an_async_call_keeps_the_session_in_which_it_was_made():
    a, b = sessions()
    assert inspect.iscoroutinefunction(awho)

    async def gather():
        with a:
            made_in_a = awho()
        with b:
            return await asyncio.gather(made_in_a, awho())

    assert asyncio.run(gather()) == ["a", "b"]
    with pytest.raises(NoSession):
        asyncio.run(awho())


def test_a_task_that_waits_for_the_store_is_not_collected(tmp_path):
    a, _ = sessions(tmp_path / "state.db")

    async def start_and_forget():
        done = asyncio.Queue()

        async def job():
            done.put_nowait(await awho())

        for _ in range(5):
            asyncio.create_task(job())  # noqa: RUF006
        await asyncio.sleep(0)
        gc.collect()
        return [await asyncio.wait_for(done.get(), 60) for _ in range(5)]

    with a:
        assert asyncio.run(start_and_forget()) == ["a"] * 5
