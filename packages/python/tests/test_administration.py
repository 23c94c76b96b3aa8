"""Grants, approvals and the record, which are the same in each store."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from shop import BIG, endings, refund

from sharedos import ApprovalRequired, Denied, Invalid, Kernel, Permission, Rule, Unavailable


@pytest.fixture
def acme(store, tenant_id):
    with Kernel(store, tools=[refund], rules=[BIG]) as kernel:
        yield kernel.tenant(tenant_id, owner="human:ana")


@pytest.fixture
def session(acme):
    with acme.session("agent:desk", "ticket-88") as session:
        yield session


def ask(acme, total=900):
    acme.grant("agent:desk", "refund", "orders:/1001", amount=500, per="1d")
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    with pytest.raises(ApprovalRequired) as asked:
        refund("1001", total)
    return asked.value


def test_a_grant_allows_until_it_is_revoked(acme, session):
    with pytest.raises(Denied) as refused:
        refund("1001", 20)
    assert refused.value.code == "tool_unavailable"

    grant = acme.grant("agent:desk", "refund", "orders:/1001")
    assert refund("1001", 20) == "refunded 20"
    with pytest.raises(Denied) as refused:
        refund("1002", 20)
    assert refused.value.needs == (Permission(("refund",), "orders:/1002", exact=True),)

    with pytest.raises(Invalid, match="no grant has the id"):
        acme.revoke(grant.id[:-1])
    assert acme.revoke(grant) is True
    assert acme.revoke(grant.id) is False
    with pytest.raises(Denied):
        refund("1001", 20)
    assert acme.grants() == []
    assert [it.status for it in acme.grants(all=True)] == ["revoked"]


def test_the_same_grant_again_adds_no_budget_and_a_new_id_does(acme, session):
    first = acme.grant("agent:desk", "refund", "orders:/", amount=30, per=timedelta(days=1))
    refund("1001", 20)
    again = acme.grant("agent:desk", ["refund"], ["orders:", "orders:/"], amount=30.0, per="24h")
    assert (again.id, again.amount_left) == (first.id, Decimal(10))
    with pytest.raises(Denied) as refused:
        refund("1001", 20)
    assert refused.value.code == "grant_exhausted"

    acme.grant("agent:desk", "refund", "orders:/", amount=30, id="second")
    refund("1001", 20)
    with pytest.raises(Invalid, match="belongs to another grant"):
        acme.grant("agent:desk", "refund", "orders:/", amount=31, id="second")


def test_a_revoked_grant_does_not_come_back_at_the_next_start(acme, session, caplog):
    acme.revoke(acme.grant("agent:desk", "refund", "orders:/"))
    assert acme.grant("agent:desk", "refund", "orders:/").status == "revoked"
    assert "give it a new `id`" in caplog.text
    with pytest.raises(Denied):
        refund("1001", 20)


def test_a_grant_counts_only_within_its_time_and_purpose(acme):
    past = datetime.now(UTC) - timedelta(hours=1)
    acme.grant("agent:desk", "refund", "orders:/1", until=past)
    acme.grant("agent:desk", "refund", "orders:/2", for_="1h", purpose="support")
    support = acme.session("agent:desk", "t", purpose="support")
    assert not support.call(refund, {"order": "1"}).ok
    assert support.call(refund, {"order": "2"}).ok
    assert not acme.session("agent:desk", "t").call(refund, {"order": "2"}).ok


def test_an_approval_covers_that_very_call_once(acme, session):
    asked = ask(acme, 900.0)
    (request,) = acme.requests()
    assert (request.id, request.tool) == (asked.request_id, "shop.refund")
    assert (request.arguments, request.rules) == ({"order": "1001", "total": 900}, ("big-refunds",))

    with pytest.raises(Invalid, match="someone else must answer"):
        acme.approve(request, by="agent:desk")
    acme.approve(request, by="human:bo")
    assert session.wait(request.id).status == "approved"
    with pytest.raises(Denied):
        refund("1001", 901)
    with acme.session("agent:desk", "another-ticket"), pytest.raises(Denied):
        refund("1001", 900)
    assert refund(total=900, order="1001") == "refunded 900"
    with pytest.raises(Denied):
        refund("1001", 900)

    (resolved,) = [it for it in acme.events() if it.type == "escalation.resolved"]
    assert resolved.record["metadata"]["operator"] == "human:bo"


def test_a_rejection_reaches_the_model_and_ends_the_asking(acme, session):
    asked = ask(acme)
    assert session.wait(asked.request_id, timeout=0).status == "pending"
    threading.Thread(target=lambda: acme.reject(asked.request_id, reason="too much")).start()
    assert session.wait(asked.request_id).reason == "too much"
    with pytest.raises(Denied) as refused:
        refund("1001", 900)
    assert not isinstance(refused.value, ApprovalRequired)
    assert "too much" in refused.value.text
    with pytest.raises(Invalid, match="no pending request"):
        acme.approve(asked.request_id, by="human:ana")


def test_an_approval_for_a_while_needs_an_amount(acme, session):
    asked = ask(acme, 60)
    with pytest.raises(Invalid, match=r"how much may be spent in that time$"):
        acme.approve(asked.request_id, by="human:ana", for_="1h")
    acme.approve(asked.request_id, by="human:ana", for_="1h", amount=130)
    refund("1001", 60), refund("1001", 70)
    with pytest.raises(Denied):
        refund("1001", 60)


def test_a_model_cannot_ask_to_spend_without_naming_a_call(acme, session):
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    needs = [{"resource": "orders:/7", "actions": ["refund"]}]
    assert not session.call("sharedos_escalate", {"reason": "r", "needs": needs}).ok
    call = {"tool": "shop_refund", "arguments": {"order": "7", "total": 5}}
    assert session.call("sharedos_escalate", {"reason": "r", "call": call}).ok
    assert [it.amount for it in acme.requests()] == [5]


def test_prepare_files_a_call_and_spends_nothing(acme, session):
    acme.grant("agent:desk", "refund", "orders:/", uses=1)
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    assert session.prepare(refund, {"order": "1"}).ok
    assert session.explain(refund, {"order": "1", "total": 60}).asks
    assert acme.requests() == []
    prepared = session.prepare("shop_refund", {"order": "1", "total": 60})
    assert isinstance(prepared.error, ApprovalRequired)
    assert (endings(acme), acme.grants()[0].uses_left) == ([], 1)

    acme.approve(prepared.error.request_id, by="human:ana")
    assert session.prepare(refund, {"order": "1", "total": 60}).ok
    assert refund("1", 60) == "refunded 60"


def test_each_method_has_an_async_twin(acme, session):
    async def work():
        grant = await acme.agrant("agent:desk", "refund", "orders:/", delegable=1)
        await acme.agrant("agent:desk", "request", "sharedos:/escalation")
        assert [it.name for it in await session.atools()] == ["sharedos.escalate", "shop.refund"]
        assert (await session.aexplain(refund, {"order": "1"})).grant_id == grant.id
        for total, answer in [(60, acme.aapprove), (70, acme.areject)]:
            await session.aprepare(refund, {"order": "1", "total": total})
            (request,) = await acme.arequests()
            waiting = asyncio.create_task(session.await_(request.id))
            await answer(request, by="human:ana")
            assert (await waiting).status == ("approved" if total == 60 else "rejected")
        helper = await session.adelegate("agent:helper", "refund", "orders:/1")
        assert (await helper.acall(refund, {"order": "1"})).text == "refunded 1"
        assert await acme.arevoke(grant)
        assert [it.allows[0].resource for it in await acme.agrants()] == ["sharedos:/escalation"]
        (last,) = await acme.aevents(actor="agent:helper", since="1h", limit=1)
        assert (last.type, last.outcome) == ("tool.invoked", "succeeded")
        await acme.kernel.aprune()

    asyncio.run(work())


def test_a_tenants_own_rules_hold_for_it_alone(acme, tenant_id):
    frozen = Rule("frozen", resources="orders:/9*")
    strict = acme.kernel.tenant(f"{tenant_id}-strict", owner="human:bo", rules=[frozen])
    for tenant, rule in [(acme, None), (strict, "frozen")]:
        tenant.grant("agent:desk", "refund", "orders:/")
        assert tenant.session("agent:desk", "t").explain(refund, {"order": "90"}).rule == rule


def test_a_closed_kernel_refuses(acme, session):
    acme.grant("agent:desk", "refund", "orders:/")
    acme.kernel.close()
    with pytest.raises(Unavailable, match="closed"):
        refund("1")


def test_a_store_that_cannot_be_opened_is_an_outage_with_its_cause(tmp_path):
    (tmp_path / "state.db").write_text("This is no database. " * 50)
    acme = Kernel(tmp_path / "state.db", tools=[refund]).tenant("acme", owner="human:ana")
    with acme.session("agent:desk", "t"), pytest.raises(Unavailable, match=r"state\.db") as outage:
        refund("1")
    assert outage.value.code == "authority_unavailable"
    assert "state.db" not in outage.value.text


def test_memory_keeps_its_last_ten_thousand_events():
    acme = Kernel(tools=[refund]).tenant("acme", owner="human:ana")
    acme.grant("agent:desk", "refund", "orders:/")
    with acme.session("agent:desk", "t"):
        for order in range(3400):
            refund(str(order))
    events = acme.events(limit=20_000)
    assert (len(events), events[-1].resource) == (10_000, "orders:/3399")
