"""Budgets and tenants hold among tasks, threads and processes."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from shop import refund

from sharedos import Denied, Kernel, Label, Need, Rule, current_call, tool


@tool("shop.pay", needs=Need("refund", "orders:/{order}", amount="total"))
async def pay(order: str, total: int) -> int:
    await asyncio.sleep(0)
    return total


@pytest.fixture
def acme(database, tenant_id):
    with Kernel(database, tools=[refund, pay]) as kernel:
        acme = kernel.tenant(tenant_id, owner="human:ana")
        acme.grant("agent:desk", "refund", "orders:/", amount=500)
        yield acme


def test_two_hundred_tasks_spend_exactly_the_budget(acme):
    async def spend(number):
        with acme.session("agent:desk", f"ticket-{number}"):
            try:
                # A blocking call among them must not wait for what a suspended task holds.
                return refund("1", 5) and 5 if number % 50 == 49 else await pay("1", 5)
            except Denied:
                return 0

    async def all_of_them():
        return await asyncio.gather(*map(spend, range(200)))

    assert sum(asyncio.run(all_of_them())) == 500
    assert acme.grants()[0].amount_left == 0


def test_eight_threads_spend_exactly_the_budget(acme):
    def spend(number):
        result = acme.session("agent:desk", f"ticket-{number}").call(
            refund, {"order": "1", "total": 5}
        )
        assert result.ok or result.error.code == "grant_exhausted"
        return 5 * result.ok

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(spend, range(200))) == 500


FORKING = """
    import json, multiprocessing, sys
    from sharedos import Denied, Kernel, Need, Unavailable, tool

    @tool("shop.refund", needs=Need("refund", "orders:/{order}", amount="total"))
    def refund(order: str, total: int, forks: bool = False):
        return in_workers() if forks else total

    def spend(number):
        spent = 0
        try:
            acme.grant("agent:desk", "refund", "orders:/", amount=500)
            with acme.session("agent:desk", f"ticket-{number}"):
                while True:
                    spent += refund("1", 5)
        except Denied:
            return spent
        except Unavailable as outage:
            return str(outage)

    def in_workers():
        with multiprocessing.get_context("fork").Pool(4) as pool:
            return pool.map(spend, range(4), chunksize=1)

    store, tenant, when = sys.argv[1:]
    acme = Kernel(store or None, tools=[refund]).tenant(tenant, owner="human:ana")
    acme.grant("agent:desk", "refund", "orders:/", amount=500)
    with acme.session("agent:desk", "parent"):
        refund("1", 0)
        print(json.dumps(refund("1", 0, forks=True) if when == "in mid-call" else in_workers()))
        refund("1", 0)
"""


def in_forked_workers(python, *arguments):
    program = python(FORKING, *arguments)
    printed, errors = program.communicate()
    assert program.returncode == 0, errors
    return json.loads(printed)


def test_four_forked_workers_spend_exactly_the_budget_under_ids_of_their_own(
    python, acme, database
):
    assert sum(in_forked_workers(python, database, acme.id, "between calls")) == 500
    ids = [event.record["id"] for event in acme.events()]
    assert len(set(ids)) == len(ids) > 300


def test_a_fork_in_mid_call_works_on_postgres_and_is_refused_sqlite(python, acme, database):
    spent = in_forked_workers(python, database, acme.id, "in mid-call")
    if "://" in database:
        assert sum(spent) == 500
    else:
        assert all("fork between calls" in outage for outage in spent)


def test_a_kernel_in_memory_refuses_in_a_forked_worker(python):
    spent = in_forked_workers(python, "", "acme", "between calls")
    assert all("give it a `store`" in outage for outage in spent)


def test_a_thousand_tenants_see_nothing_of_each_other():
    @tool("notes.read", needs=Need("read", "notes:/{note}"))
    async def read(note: str) -> str:
        await asyncio.sleep(0)
        return current_call().tenant

    @tool("mail.send")
    async def send() -> None: ...

    labels = [Label("private", resources="notes:/private")]
    rules = [Rule("no-leak", after="private", tools="mail.send")]
    kernel = Kernel(tools=[read, send], rules=rules, labels=labels)

    async def work(number):
        tenant = kernel.tenant(f"tenant-{number}", owner="human:ana")
        await tenant.agrant("agent:desk", "read", [f"notes:/{number}", "notes:/private"])
        await tenant.agrant("agent:desk", "call", "mail:/tools")
        with tenant.session("agent:desk", "same-ticket") as session:
            assert await read(str(number)) == tenant.id
            with pytest.raises(Denied):
                await read(str(number + 1))
            if number % 2:
                assert await read("private") == tenant.id
            await asyncio.sleep(0)
            assert (await session.acall(send)).ok != number % 2
        assert len(tenant.grants()) == 2
        return tenant

    async def all_of_them():
        return await asyncio.gather(*map(work, range(1000)))

    last = asyncio.run(all_of_them())[-1]
    assert {event.record["namespaceId"] for event in last.events()} == {last.id}
