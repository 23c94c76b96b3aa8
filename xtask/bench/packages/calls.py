"""Prints as JSON the `times` of the Python package and cedarpy in µs, or its `memory` in MB."""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cedarpy
from sharedos import Denied, Kernel, Need, Rule, Session, at_most, tool

ROUNDS = 7
NEED = Need("refund", "orders:/{order}", amount="total")
LINES = [{"sku": f"sku-{n:06}", "note": "returned unopened"} for n in range(2000)]


@tool("shop.refund", needs=NEED)
def refund(order: str, total: float) -> str:
    return "refunded"


@tool("shop.refund_soon", needs=NEED)
async def refund_soon(order: str, total: float) -> str:
    return "refunded"


@tool("shop.refund_lines", needs=NEED)
def refund_lines(order: str, total: float, lines: list[dict[str, str]]) -> str:
    return "refunded"


def desk(store: str | None = None, *, budget: bool = False) -> Session:
    names = ["shop.refund", "shop.refund_soon", "shop.refund_lines"]
    big = Rule("big-refunds", ask=True, tools=names, unless_arguments=at_most(total=50))
    kernel = Kernel(store, tools=[refund, refund_soon, refund_lines], rules=[big])
    acme = kernel.tenant("acme", owner="human:ana")
    if budget:
        acme.grant("agent:desk", "refund", "orders:/1001", amount=10**9, per="1d")
    else:
        acme.grant("agent:desk", "refund", "orders:/1001")
    return acme.session("agent:desk", "ticket-88")


def cedar(order: str, total: int) -> Callable[[], bool]:
    """A decision for which all that cedarpy lets one prepare is prepared."""
    policies = cedarpy.PolicySet.from_str(Path(__file__).with_name("refund.cedar").read_text())
    entities = cedarpy.Entities.from_json_str("[]")
    request = {
        "principal": {"type": "Agent", "id": "desk"},
        "action": {"type": "Action", "id": "refund"},
        "resource": {"type": "Order", "id": order},
        "context": json.dumps({"total": total}),
    }
    return lambda: cedarpy.is_authorized(request, policies, entities).allowed


def is_allowed(order: str, total: int) -> bool:
    try:
        return refund(order, total) == "refunded"
    except Denied:
        return False


def median(call: Callable[[], object], count: int) -> float:
    """The time of one call, in batches of `count`."""
    times: list[float] = []
    end = time.perf_counter() + 0.2
    while time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(count):
            if not call():
                sys.exit("a contender gave a wrong answer")
        times.append((time.perf_counter() - start) / count)
    return statistics.median(times) * 1e6


def awaited() -> float:
    async def batch() -> bool:
        return all([await refund_soon("1001", 20) for _ in range(200)])

    with asyncio.Runner() as runner:
        return median(lambda: runner.run(batch()), 1) / 200


def times() -> dict[str, float]:
    plain, budgeted, stored = desk(), desk(budget=True), desk("python.db")
    with plain:
        for order, total, allowed in [
            ("1001", 20, True),
            ("1001", 900, False),
            ("1002", 20, False),
        ]:
            if not is_allowed(order, total) == cedar(order, total)() == allowed:
                sys.exit(f"a contender is wrong about {total} on the order {order}")

    decide = cedar("1001", 20)
    contenders: dict[str, tuple[Session, Callable[[], float]]] = {
        "cedar": (plain, lambda: median(decide, 50)),
        "call": (plain, lambda: median(lambda: refund("1001", 20), 50)),
        "async": (plain, awaited),
        "denied": (plain, lambda: median(lambda: not is_allowed("1002", 20), 50)),
        "budget": (budgeted, lambda: median(lambda: refund("1001", 20), 50)),
        "sqlite": (stored, lambda: median(lambda: refund("1001", 20), 1)),
        "large": (plain, lambda: median(lambda: refund_lines("1001", 20, LINES), 1)),
    }
    best: dict[str, float] = {}
    for _ in range(ROUNDS):
        for name, (session, measure) in contenders.items():
            with session:
                best[name] = min(measure(), best.get(name, float("inf")))
    return best


def memory() -> dict[str, float]:
    def after(calls: int) -> float:
        for _ in range(calls):
            refund("1001", 20)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    with desk(budget=True):
        return {"early": after(100_000), "late": after(900_000)}


print(json.dumps({"times": times, "memory": memory}[sys.argv[1]]()))
