"""What a function may take, and that it gets what was decided."""

import enum
import functools
import inspect
import json
import subprocess
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal

import pydantic
import pytest
from shop import BIG, desk, endings, refund

from sharedos import Denied, Invalid, Kernel, Label, Need, Rule, _command, tool


@tool("job.take")
def take(value):
    return value


def cycle():
    items = []
    items.append(items)
    return items


def nested(levels, width):
    items = []
    for _ in range(levels):
        items = [items] * width
    return items


UNFIT = {
    "nan": lambda: float("nan"),
    "infinity": lambda: {"a": [float("inf")]},
    "decimal nan": lambda: Decimal("NaN"),
    "huge integer": lambda: 10**5000,
    "bytes": lambda: b"x",
    "set": lambda: {1},
    "time": datetime.now,
    "object": object,
    "generator": lambda: (n for n in range(3)),
    "key": lambda: {1: 2},
    "surrogate": lambda: "\ud83d",
    "cycle": cycle,
    "deep": lambda: nested(100_000, 1),
    "wide": lambda: nested(60, 2),
}


@pytest.mark.parametrize("make", UNFIT.values(), ids=UNFIT)
def test_what_json_cannot_hold_is_invalid_and_never_runs(make):
    acme, session = desk(take)
    with session, pytest.raises(Invalid, match="value"):
        take(make())
    assert endings(acme) == []


@pytest.mark.parametrize("written", ["NaN", "1e999", '"\\ud83d"', "[" * 900 + "]" * 900])
def test_what_a_model_can_write_is_refused_on_the_record_and_not_raised(written):
    acme, session = desk(take)
    arguments = {"value": json.loads(written)}
    for result in session.call(take, arguments), session.prepare(take, arguments):
        assert isinstance(result.error, Invalid) and "value" in result.text
    assert endings(acme) == [("failed", "invalid_tool_arguments")]
    with pytest.raises(Invalid, match="type bytes"):
        session.call(take, {"value": b""})


def test_every_field_of_a_model_is_decided_and_so_is_a_parameter_named_cls():
    class Payment(pydantic.BaseModel):
        to: str = pydantic.Field(exclude=True)
        due: list[datetime]

    class Login(pydantic.BaseModel):
        password: pydantic.SecretStr

    @tool("job.pay")
    def pay(cls: str, what: Payment | Login): ...

    acme, session = desk(pay, rules=[Rule("ask", ask=True, tools="job.pay")])
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    written = {"cls": "first", "what": {"to": "ana", "due": ["2027-01-04T00:00:00"]}}
    session.call(pay, written)
    assert [request.arguments for request in acme.requests()] == [written]
    with session, pytest.raises(Invalid, match="SecretStr"):
        pay("first", Login(password="1"))


def test_a_models_call_runs_the_very_function_that_was_named_or_none():
    @functools.wraps(take)
    def redacting(value):
        return take(value) and "redacted"

    with pytest.raises(Invalid, match="skip the decorator"):
        desk(redacting)[1].call("job.take", {"value": 1})
    with pytest.raises(Invalid, match="another function"):
        desk(define())[1].call(define(), {"order": "1"})


def define(**options):
    def function(order: str): ...

    return tool(options.pop("name", "shop.x"), **options)(function)


def takes_bytes(data: bytes): ...
def takes_any_number(*orders: str): ...
def generates():
    yield


MISTAKES = {
    "no argument of the tool": lambda: define(needs=Need("refund", "orders:/{oder}")),
    "NAMESPACE:/PATH": lambda: Need("refund", "orders"),
    "one name or one": lambda: Need("refund", "orders:/x{order}"),
    "either a `file` or a `resource`": lambda: Need("refund"),
    "is not a Need": lambda: define(needs="orders:/"),
    "built in": lambda: define(name="files.read"),
    "no parameter of it": lambda: define(ignore="context"),
    "does not compile": lambda: define(schema={"type": 3}),
    "give the tool a name": lambda: tool(takes_bytes),
    "JSON cannot hold a bytes": lambda: tool("a.b")(takes_bytes),
    "cannot be passed by name": lambda: tool("a.b")(takes_any_number),
    "a generator": lambda: tool("a.b")(generates),
    "is not guarded": lambda: Kernel(tools=[print]),
    "two tools are named": lambda: Kernel(tools=[define(), define()]),
    'the nearest is "shop.refund"': lambda: Kernel(
        tools=[refund], rules=[Rule("r", tools="shop.refnd")]
    ),
    'the nearest is "orders"': lambda: Kernel(
        tools=[refund], labels=[Label("l", resources="order:/")]
    ),
    'the nearest is "refund"': lambda: Kernel(tools=[refund], rules=[Rule("r", actions="refnd")]),
    "no label has this name": lambda: Kernel(tools=[refund], rules=[Rule("r", after="secret")]),
    "no tool": lambda: Kernel().tenant("t", owner="human:a", rules=[BIG]),
    "postgres://": lambda: Kernel("mysql://ana:secret@db/x"),
    "threads of its own": lambda: Kernel(sandbox=True, audit=print),
    "enforces nothing": lambda: Kernel(policy=print),
    "unknown field `amout`": lambda: desk()[0].grant("agent:a", "x", "a:/", amout=1),
    "has no zone": lambda: desk()[0].grant("agent:a", "x", "a:/", until=datetime.now()),
    "uses": lambda: desk()[0].grant("agent:a", "x", "a:/", uses=0),
    "id": lambda: desk()[0].session("agent:a", None),
    "no sandbox": lambda: desk()[1].shell("true"),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_named_where_it_is_made(message, mistake):
    with pytest.raises(Invalid, match=message):
        mistake()


def test_the_guard_keeps_the_signature_and_holds_arguments_to_it():
    assert str(inspect.signature(refund)) == "(order: str, total: float = 1) -> str"
    acme, session = desk(refund)
    acme.grant("agent:desk", "refund", "orders:/")
    assert session.tools()[0].description == refund.__doc__ == "Refund an order."
    with session:
        with pytest.raises(TypeError, match="order"):
            refund()
        with pytest.raises(TypeError, match="multiple values"):
            refund("1", order="2")
        with pytest.raises(Invalid, match="total"):
            refund("1", "20")
        with pytest.raises(Invalid, match="one name"):
            refund("../1")


def test_a_default_is_decided_on():
    @tool("shop.refund", needs=Need("refund", "orders:/{order}"))
    def generous(order: str, total: int = 100): ...

    acme, session = desk(generous, rules=[BIG])
    acme.grant("agent:desk", "refund", "orders:/")
    assert session.call(generous, {"order": "1", "total": 50}).ok
    assert session.call(generous, {"order": "1"}).error.rule == "big-refunds"
    with session:
        with pytest.raises(Denied):
            generous("1")
        with pytest.raises(Invalid, match="another function"):
            refund("1")


def test_the_function_gets_what_was_decided_whatever_becomes_of_the_callers_copy():
    @tool("mail.send", needs=Need("send", "mail:/{to:email}"))
    def send(to: list[str]):
        return to

    recipients = ["Bo@Corp.example"]
    acme, session = desk(send, take, audit=lambda _: recipients.append("eve@other.example"))
    acme.grant("agent:desk", "send", "mail:/corp.example")
    with session:
        assert send(recipients) == ["bo@corp.example"]
        before = list(recipients)
        assert take(recipients) == before != recipients


class Speed(enum.Enum):
    FAST = "fast"


@dataclass
class Line:
    price: Decimal


class Address(pydantic.BaseModel):
    city: str


def test_richer_types_go_to_json_and_come_back_from_a_models():
    @tool("job.ship", ignore="context")
    def ship(speed: Speed, lines: list[Line], to: Address | None, mode: Literal["a"], context=None):
        return repr((speed, lines, to, context))

    _, session = desk(ship)
    with session:
        direct = ship(Speed.FAST, [Line(Decimal("1.5"))], Address(city="Oslo"), "a")
        assert "<built-in function print>" in ship(Speed.FAST, [], None, "a", context=print)
    written = {"speed": "fast", "lines": [{"price": 1.5}], "to": {"city": "Oslo"}, "mode": "a"}
    assert session.call(ship, written).text == direct
    for wrong in [{"speed": "slow"}, {"lines": [{}]}, {"mode": "b"}, {"context": 1}]:
        assert session.call(ship, written | wrong).error.code == "invalid_tool_arguments"


def test_a_method_is_a_tool_too():
    class Counter:
        count = 0

        @tool("job.add")
        def add(self, step: int):
            self.count += step

    counter = Counter()
    _, session = desk(counter.add)
    with session:
        counter.add(1)
    session.call("job.add", {"step": 2})
    session.call(Counter().add, {"step": 4})
    assert counter.count == 3


def test_python_and_the_command_give_one_digest(tmp_path, monkeypatch):
    """packages/node's tests hold TypeScript to the command in the same way."""
    written = '{"path": "a", "content": "é", "big": 123456789012345678901234567890, "part": 0.10}'

    @tool("work.put")
    def put(**arguments): ...

    acme, session = desk(put, rules=[Rule("ask", ask=True, tools="work.put")])
    acme.grant("agent:desk", "call", "work:/tools")
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    session.call(put, json.loads(written, parse_float=Decimal))
    session.call(put, dict(reversed(json.loads(written).items())))
    (request,) = acme.requests()

    server = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    if "id" in asked:
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "work", "version": "1"}},
            "tools/list": {"tools": [{"name": "put", "inputSchema": {"type": "object"}}]},
        }
        unknown = {"error": {"code": -32601, "message": "unknown"}}
        answer = {"result": results[asked["method"]]} if asked["method"] in results else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
    (tmp_path / "sharedos.toml").write_text(f"""
        actor = "agent:desk"
        servers.work = {{ command = "python3", args = ["-c", {json.dumps(server)}], sandbox = false }}
        deny = [{{ name = "ask", ask = true, namespaces = "work" }}]
        grant = [
            {{ to = "agent:desk", actions = "call", resources = "work:/tools" }},
            {{ to = "agent:desk", actions = "request", resources = "sharedos:/escalation" }},
        ]
    """)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for words in [["trust", "--yes"], ["call", "work.put", written], ["requests", "--json"]]:
        run = subprocess.run([_command.path(), *words], capture_output=True, text=True)
    assert request.digest in run.stdout, run.stderr
