"""Views, labels and delegates."""

from dataclasses import dataclass
from datetime import date

import pytest
from shop import BIG, desk, refund

from sharedos import ApprovalRequired, Denied, Invalid, Label, Need, Rule, ToolFailed, tool


@dataclass
class Person:
    name: str
    born: date
    pay: int


@tool("crm.get", needs=Need("read", "crm:/{who}"))
def get(who: str) -> Person:
    if who == "nobody":
        raise LookupError("the pay of nobody is 7")
    return Person(who, date(1990, 1, 2), 100)


@tool("mail.send")
def send() -> None: ...


def test_a_view_replaces_the_result_and_hides_the_exception():
    reported = []
    acme, session = desk(get, on_error=reported.append)
    acme.grant("agent:desk", "read", "crm:/bo")
    acme.grant("agent:desk", "read", ["crm:/cy", "crm:/nobody"], view=["name", "born"])
    with session:
        assert get("bo") == Person("bo", date(1990, 1, 2), 100)
        assert get("cy") == {"name": "cy", "born": "1990-01-02"}
        with pytest.raises(ToolFailed) as failed:
            get("nobody")
    assert "pay" not in str(failed.value)
    assert failed.value.__context__ is None
    assert isinstance(reported[0].__cause__, LookupError)


@pytest.fixture
def office(store, tenant_id):
    labels = [Label("private", resources="crm:/secret")]
    rules = [Rule("no-leak", after="private", tools="mail.send"), BIG]
    acme, _ = desk(get, send, refund, store=store, tenant_id=tenant_id, labels=labels, rules=rules)
    acme.grant(
        "agent:desk", ["read", "call", "request"], ["crm:/", "mail:/", "sharedos:/"], delegable=2
    )
    acme.grant("agent:desk", "refund", "orders:/", amount=100, delegable=1)
    return acme


@pytest.mark.parametrize("reader", [0, 1, 2])
def test_labels_pass_between_a_session_and_all_its_delegates(office, reader):
    def team(ticket):
        lead = office.session("agent:desk", ticket)
        terms = ["read", "call"], ["crm:/", "mail:/"]
        helper = lead.delegate("agent:helper", *terms, delegable=1)
        return [lead, helper, helper.delegate("agent:intern", *terms)]

    sessions = team("ticket-1")
    assert all(session.call(send).ok for session in sessions)
    assert sessions[reader].call(get, {"who": "secret"}).ok
    assert [session.call(send).error.rule for session in sessions] == ["no-leak"] * 3
    assert all(session.call(send).ok for session in team("ticket-2"))


def test_a_delegate_has_only_its_part_in_its_own_conversation(office):
    lead = office.session("agent:desk", "ticket-1")
    for _ in range(2):
        helper = lead.delegate("agent:helper", "refund", "orders:/1", amount=30)
    with helper:
        refund("1", 20)
        for order, code in [("1", "grant_exhausted"), ("2", "no_matching_grant")]:
            with pytest.raises(Denied, match=code):
                refund(order, 20)
    assert (
        not office.session("agent:helper", "ticket-2", via="agent:desk")
        .call(refund, {"order": "1"})
        .ok
    )
    assert (
        office.session("agent:helper", "ticket-1", via="agent:desk").call(refund, {"order": "1"}).ok
    )
    parent = office.grants()[2]
    assert parent.amount_left == 79

    with pytest.raises(Denied, match="delegable"):
        helper.delegate("agent:intern", "refund", "orders:/1")
    with pytest.raises(Invalid, match="issue a grant instead"):
        office.session("human:ana", "t").delegate("agent:helper", "refund", "orders:/1")
    office.revoke(parent)
    assert not helper.call(refund, {"order": "1"}).ok


def test_a_delegates_call_can_be_approved(office):
    lead = office.session("agent:desk", "ticket-1")
    lead.delegate("agent:helper", "request", "sharedos:/escalation")
    with (
        lead.delegate("agent:helper", "refund", "orders:/1"),
        pytest.raises(ApprovalRequired) as asked,
    ):
        refund("1", 60)
    office.approve(asked.value.request_id, by="human:ana")
    with lead.delegate("agent:helper", "refund", "orders:/1"):
        assert refund("1", 60) == "refunded 60"
