"""The ports that a program writes, beside the built-in ones."""

import asyncio

import pytest
from shop import BIG, desk, refund

from sharedos import ApprovalRequired, Denied, Invalid, Policy, Refuse, Unavailable


def from_the_app(context):
    if (context.actor, context.authority) != ("agent:desk", context.owner):
        return []
    return [{"actions": "refund", "resources": "orders:/1", "uses": 2, "delegable": 1}]


def test_a_programs_grants_count_beside_the_stored_ones_and_can_be_delegated(store, tenant_id):
    acme, session = desk(refund, grants=from_the_app, store=store, tenant_id=tenant_id)
    acme.grant("agent:desk", "refund", "orders:/2")
    helper = session.delegate("agent:helper", "refund", "orders:/1")
    assert helper.call(refund, {"order": "1"}).ok
    assert [session.call(refund, {"order": it}).ok for it in "1123"] == [True, False, True, False]


def test_async_ports_serve_async_calls_and_fail_closed_in_blocking_ones():
    async def grants(context):
        await asyncio.sleep(0)
        return from_the_app(context)

    _, session = desk(refund, grants=grants, on_error=lambda _: None)
    assert asyncio.run(session.acall(refund, {"order": "1"})).ok
    with session, pytest.raises(Unavailable, match="`grants` is async"):
        refund("1")


def test_a_ceiling_gets_its_policy_and_refuses_or_asks_beside_the_rules():
    frozen = {"orders:/2"}

    def ceiling(attempt, context, policy):
        assert policy is frozen
        if attempt.resource == "orders:/3":
            return Refuse("second-look", ask=True)
        return Refuse("frozen") if attempt.resource in policy else True

    acme, session = desk(
        refund, rules=[BIG], ceiling=ceiling, policy=lambda _: Policy(frozen, "v7")
    )
    acme.grant("agent:desk", ["refund", "request"], ["orders:/", "sharedos:/escalation"])
    with session:
        refund("1", 20)
        with pytest.raises(Denied) as refused:
            refund("2", 60)
        assert (refused.value.rule, refused.value.request_id) == ("frozen", None)
        with pytest.raises(ApprovalRequired):
            refund("3", 60)
        (request,) = acme.requests()
        assert request.rules == ("big-refunds", "second-look")
        acme.approve(request, by="human:ana")
        refund("3", 60)
    versions = {
        it.record["metadata"].get("hostPolicyVersion") for it in acme.events(session="ticket-88")
    }
    assert any(version and version.endswith(" v7") for version in versions)


async def eventually_yes(*_):
    return True


@pytest.mark.parametrize(
    "answer", [lambda: None, lambda: 1, lambda: "yes", eventually_yes, lambda: 1 / 0]
)
def test_a_ceiling_with_no_plain_answer_fails_closed(answer):
    acme, session = desk(refund, ceiling=lambda *_: answer(), on_error=lambda _: None)
    acme.grant("agent:desk", "refund", "orders:/")
    with session, pytest.raises(Unavailable) as outage:
        refund("1")
    assert outage.value.code == "host_policy_unavailable"


def test_an_async_ceiling_is_refused_at_once():
    with pytest.raises(Invalid, match="must not be async"):
        desk(refund, ceiling=eventually_yes)
