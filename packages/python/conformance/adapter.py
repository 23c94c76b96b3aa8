"""Plays the conformance matrix through the public API, with tools and ports written in Python.

See "The packages" in docs/reference/conformance.md.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

from sharedos import (
    Attempt,
    Context,
    Denied,
    Error,
    Event,
    Kernel,
    Label,
    Need,
    Policy,
    Refuse,
    Result,
    Rule,
    Session,
    Tenant,
    ToolFailed,
    Unavailable,
    current_call,
    tool,
)

Json = dict[str, Any]

SHARED = Path(__file__).resolve().parents[3] / "conformance" / "packages"
STORE_FAULTS: dict[str, dict[str, str]] = json.loads((SHARED / "store-faults.json").read_text())
FAULT_TEXT = "fault-text-for-the-host-alone"
FILES = ["open/memo", "open/draft", "open/frozen/plan", "closed/ledger"]
MAX_GRANTS = 4096
# A grant shows its uses only if it has a limit, so one with an amount alone gets this one.
AMPLE_USES = 1000
# For each need of a tool, its action and the argument that holds its path.
TOOLS = {
    "docs.read": [("read", "path")],
    "docs.write": [("write", "path")],
    "docs.copy": [("read", "path"), ("write", "to")],
    "mail.send": [("send", "path")],
}


def address(wire: Json) -> str:
    """An address as text."""
    (name,) = (value for key, value in wire.items() if key != "kind")
    return f"{wire['kind']}:{name}"


def segments(path: str) -> list[str]:
    return path.split("/") if path else []


def segment_names(argument: str, depth: int) -> list[str]:
    """A placeholder holds one segment, so a path is passed as `path`, `path1` and so on."""
    return [f"{argument}{index or ''}" for index in range(depth)]


def depth_of(call: Json) -> int:
    return len(segments(call["with"].get("path", "")))


def spread(call: Json) -> Json:
    """A call's arguments, with each path as its segments."""
    arguments = dict(call["with"])
    for _, argument in TOOLS.get(call["tool"], []):
        parts = segments(arguments.get(argument, ""))
        arguments.update(zip(segment_names(argument, len(parts)), parts, strict=True))
    return arguments


def call_for(ask: Json) -> Json:
    """The call whose one need is what `ask` asks about."""
    namespace, path = ask["on"].split(":/")
    return {"tool": f"{namespace}.{ask['action']}", "with": {"path": path}}


def calls_in(steps: list[Json]) -> Iterator[Json]:
    for step in steps:
        match step:
            case {"call": call} | {"hangUp": call}:
                yield call
            case {"race": calls}:
                yield from calls
            case {"authorize": ask} | {"leave": {"authorize": ask}}:
                yield call_for(ask)


def has_budget(grant: Json) -> bool:
    is_bounded = not {"maxUses", "maxAmount"}.isdisjoint(grant["constraints"])
    return is_bounded and "parentGrantId" not in grant


def refusal(error: Error, details: Json | None = None) -> Json:
    status = "denied" if isinstance(error, Denied | Unavailable) else "failed"
    wire = {"code": error.code, "message": error.text, "details": details}
    return {"status": status, "error": wire}


def succeeded(output: object) -> Json:
    return {"status": "succeeded", "output": output}


def applies(rule: Json, attempt: Attempt) -> bool:
    conditions: dict[str, Callable[[str], bool]] = {
        "under": lambda top: f"{attempt.resource}/".startswith(f"{top}/"),
        "tools": lambda namespace: (attempt.tool or "").startswith(f"{namespace}."),
        "to": lambda to: (attempt.arguments or {}).get("to") == to,
        "actor": lambda actor: actor in attempt.parties,
        "after": lambda label: not attempt.is_discovery and label in attempt.labels,
    }
    return all(rule.get(key) is None or holds(rule[key]) for key, holds in conditions.items())


@dataclass
class Seen:
    """What has happened during one step."""

    events: list[Json] = field(default_factory=list)
    entered: Counter[str] = field(default_factory=Counter)
    reported: list[str | None] = field(default_factory=list)
    handed: list[object] = field(default_factory=list)


class Stage:
    """The ports and the tools of a scenario's world, with their faults."""

    def __init__(self, scenario: Json) -> None:
        self.rules: list[Json] = scenario["rules"]
        self.context: Json = scenario["context"]
        self.served: list[Json] = []
        self.faults: set[str] = set()
        self.seen = Seen()
        self.start = datetime.fromisoformat(self.context["now"].replace("Z", "+00:00"))
        self.clock = self.start
        self.step_began = datetime.now(UTC)
        self.handler_hangs = False
        self.waiting = asyncio.Event()

    def fail_if(self, fault: str) -> None:
        if fault in self.faults:
            raise RuntimeError(FAULT_TEXT)

    def moved(self, wire: Json) -> Json:
        """A grant or its constraints, with each time on the same side of the real clock."""
        moved = dict(wire)
        for key in wire.keys() & {"issuedAt", "revokedAt", "notBefore", "expiresAt"}:
            is_ahead = datetime.fromisoformat(wire[key].replace("Z", "+00:00")) > self.clock
            moved[key] = (self.step_began + timedelta(hours=is_ahead)).isoformat()
        if "constraints" in wire:
            moved["constraints"] = self.moved(wire["constraints"])
        return moved

    async def grants(self, context: Context) -> list[Json]:
        served = [self.moved(it) for it in self.served if it["namespaceId"] == context.tenant]
        if context.actor != address(self.context["actor"]):
            # The kernel asks about a delegator, and picks the ancestors out of the answer.
            self.fail_if("ancestors-down")
            return served

        self.seen.entered["grants"] += 1
        self.fail_if("grants-down")
        if "grants-hang" in self.faults:
            await asyncio.Event().wait()
        pair = context.actor, context.authority
        held = [it for it in served if (address(it["subject"]), address(it["issuer"])) == pair]
        return held + self.strays(held)

    def strays(self, held: list[Json]) -> list[Json]:
        """What the armed faults add to the grants that are `held`."""
        changes: dict[str, list[Json]] = {
            "grant-malformed": [{"capabilities": []}],
            "foreign-namespace": [{"namespaceId": "other"}],
            "foreign-actor": [{"subject": {"kind": "agent", "agentId": "other"}}],
            "foreign-issuer": [{"issuer": {"kind": "human", "userId": "other"}}],
            "too-many-grants": [{"id": str(n)} for n in range(len(held), MAX_GRANTS + 1)],
        }
        armed = (change for fault in self.faults for change in changes.get(fault, []))
        return [{**held[0], "id": "extra", **change} for change in armed]

    def policy(self, _: Context) -> Policy:
        self.seen.entered["policy"] += 1
        self.fail_if("policy-down")
        return Policy(self.rules, "" if "policy-without-version" in self.faults else "v7")

    def ceiling(self, attempt: Attempt, _: Context, loaded: list[Json] | None) -> bool | Refuse:
        self.seen.entered["ceiling"] += 1
        self.fail_if("ceiling-panics")
        if "ceiling-errs" in self.faults:
            return cast(bool, None)
        if "ceiling-swaps-grant" in self.faults:
            return cast(bool, {"allowed": True, "matchedGrantId": "other"})
        rules = self.rules if loaded is None else loaded
        refusing = [it for it in rules if not it.get("label") and applies(it, attempt)]
        for rule in refusing:
            if not rule.get("ask"):
                return Refuse(rule["name"])
        return Refuse([it["name"] for it in refusing], ask=True) if refusing else True

    async def audit(self, events: list[Event]) -> None:
        self.fail_if("audit-down")
        if self.seen.entered["handler"]:
            self.fail_if("audit-down-after-effect")
        if "audit-slow-to-keep" in self.faults:
            self.waiting.set()
            await asyncio.sleep(0.02)
        self.seen.events += [event.record for event in events]

    def on_error(self, error: Unavailable) -> None:
        self.seen.reported.append(error.port)

    async def handle(self, arguments: Json, busy: str = "Try again.") -> None:
        self.seen.entered["handler"] += 1
        self.seen.handed.append([arguments, repr(current_call())])
        if self.handler_hangs:
            self.waiting.set()
            await asyncio.Event().wait()
        unchanged = "handler-changes-nothing" in self.faults
        if unchanged or "handler-fails" in self.faults:
            raise ToolFailed(busy, code="busy", unchanged=unchanged)

    def tools(self, depth: int, spends: bool) -> Iterator[Callable[..., Any]]:
        """The tools, for paths of `depth` segments."""

        async def act(**arguments: Any) -> list[str]:
            await self.handle(arguments)
            return []

        async def fetch(**arguments: Any) -> dict[str, str]:
            await self.handle(arguments, busy="hidden-salary")
            return {"name": "Bo", "city": "hidden-city", "pay": "hidden-salary"}

        for name, needed in TOOLS.items():
            needs = []
            properties: Json = {"amount": {}}
            for action, argument in needed:
                names = segment_names(argument, depth)
                properties.update({it: {} for it in names})
                resource = name.split(".")[0] + ":/" + "/".join(f"{{{it}}}" for it in names)
                needs.append(Need(action, resource, amount="amount" if spends else None))
            yield tool(name, needs, schema={"type": "object", "properties": properties})(act)
        yield tool("docs.record", Need("fetch", "docs:/record"))(fetch)


class Player:
    """Takes a scenario's steps."""

    session: Session

    def __init__(self, scenario: Json, folder: Path) -> None:
        self.scenario = scenario
        self.stage = Stage(scenario)
        calls = list(calls_in(scenario["steps"]))
        self.files = self.store = None
        if any(call["tool"] == "shell.run" for call in calls):
            self.files = project_in(folder)
            rules = [Rule(it["name"], resources=it["under"]) for it in scenario["rules"]]
            self.kernels = {0: Kernel(sandbox=True, rules=rules, on_error=self.stage.on_error)}
            self.stored = scenario["grants"]
        else:
            # A need has a fixed depth, so each depth has a kernel. Several share one store.
            depths = {depth_of(call) for call in calls} or {1}
            faults = {fault for step in scenario["steps"] for fault in step.get("faults", [])}
            if len(depths) > 1 or faults & STORE_FAULTS.keys():
                self.store = folder / "state.db"
            spends = any("amount" in call["with"] for call in calls)
            self.kernels = {depth: self.kernel(depth, spends) for depth in sorted(depths)}
            # Only a stored grant shows what it has spent.
            self.stored = list(filter(has_budget, scenario["grants"]))
        self.stage.served = [it for it in scenario["grants"] if it not in self.stored]
        self.sessions: dict[int, Session] = {}
        self.tenant = self.tenant_of(next(iter(self.kernels.values())), scenario["context"])
        self.limits: dict[str, int] = {}
        for grant in self.stored:
            self.issue(grant)

    def kernel(self, depth: int, spends: bool) -> Kernel:
        stage, installed = self.stage, self.scenario["policy"]
        return Kernel(
            self.store,
            tools=stage.tools(depth, spends),
            labels=[
                Label(it["name"], resources=it["under"]) for it in stage.rules if "label" in it
            ],
            grants=stage.grants,
            policy=stage.policy if installed in ("both", "source") else None,
            ceiling=stage.ceiling if installed in ("both", "ceiling") else None,
            audit=stage.audit,
            on_error=stage.on_error,
        )

    def tenant_of(self, kernel: Kernel, context: Json) -> Tenant:
        return kernel.tenant(context["namespaceId"], address(context["owner"]), files=self.files)

    def issue(self, grant: Json) -> None:
        (capability,) = grant["capabilities"]
        resource, constraints = capability["resource"], grant["constraints"]
        if has_budget(grant):
            self.limits[grant["id"]] = constraints.get("maxUses", AMPLE_USES)
        self.tenant.grant(
            address(grant["subject"]),
            capability["actions"],
            f"{resource['namespace']}:/{'/'.join(resource['path'])}",
            id=grant["id"],
            exact=capability["scope"] == "exact",
            view=capability.get("view"),
            uses=self.limits.get(grant["id"]),
            amount=constraints.get("maxAmount"),
            per=constraints.get("per"),
            delegable=constraints.get("delegationDepth"),
        )

    async def observe(self, step: Json) -> Json:
        stage = self.stage
        stage.step_began = datetime.now(UTC)
        stage.seen = Seen()
        filed, kept = len(self.tenant.requests()), len(self.stored_events())
        result = await self.take(step)
        stage.seen.entered["escalations"] = len(self.tenant.requests()) - filed
        stage.seen.events += self.stored_events()[kept:]
        spent = {
            grant.id: self.limits[grant.id] - grant.uses_left
            for grant in self.tenant.grants(all=True)
            if grant.id in self.limits and grant.uses_left is not None
        }
        return {**vars(stage.seen), "result": result, "spent": spent}

    def stored_events(self) -> list[Json]:
        """A kernel with a sandbox can have no `audit`, so its record is read from the store."""
        return [event.record for event in self.tenant.events()] if self.files else []

    async def take(self, step: Json) -> object:
        match step:
            case {"faults": faults}:
                self.arm(set(faults))
            case {"clock": seconds}:
                await self.set_clock(seconds)
            case {"revoke": id}:
                self.revoke(id)
            case {"open": changes}:
                return self.open(changes)
            case {"call": call}:
                return await self.call(call)
            case {"race": calls}:
                return await asyncio.gather(*map(self.call, calls))
            case {"hangUp": call}:
                self.stage.handler_hangs = True
                try:
                    return await self.leave(self.call(call))
                finally:
                    self.stage.handler_hangs = False
            case {"leave": question}:
                return await self.leave(self.take(question))
            case {"authorize": ask}:
                call = call_for(ask)
                session = self.sessions[depth_of(call)]
                return self.wire(await session.aprepare(call["tool"], spread(call)))
            case {"list": _}:
                try:
                    return succeeded([asdict(it) for it in await self.session.atools()])
                except Error as error:
                    return refusal(error)
            case _:
                raise NotImplementedError(f"the API has no entry point for {step}")
        return None

    def arm(self, faults: set[str]) -> None:
        for fault in (faults ^ self.stage.faults) & STORE_FAULTS.keys():
            statement = STORE_FAULTS[fault]["arm" if fault in faults else "disarm"]
            # Two copies of SQLite in one process would undo each other's locks.
            program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
            subprocess.run([sys.executable, "-c", program, str(self.store), statement], check=True)
        self.stage.faults = faults

    async def set_clock(self, seconds: int) -> None:
        clock = self.stage.start + timedelta(seconds=seconds)
        # The times at which a grant was used cannot be moved.
        if any("per" in grant["constraints"] for grant in self.stored):
            await asyncio.sleep((clock - self.stage.clock).total_seconds())
        self.stage.clock = clock

    def revoke(self, id: str) -> None:
        for grant in self.stage.served:
            if grant["id"] == id:
                grant["revokedAt"] = self.stage.clock.isoformat()
                return
        self.tenant.revoke(id)

    def open(self, changes: Json) -> Json:
        context = {**self.scenario["context"], **changes}
        # Whatever is no part of a context is offered to the API as it is.
        known = {*self.scenario["context"], "session"}
        unknown = {key: value for key, value in changes.items() if key not in known}
        via = None if context["authority"] == context["owner"] else address(context["authority"])
        try:
            self.sessions = {
                depth: self.tenant_of(kernel, context).session(
                    address(context["actor"]),
                    context.get("session", "default"),
                    purpose=context["purpose"],
                    via=via,
                    **unknown,
                )
                for depth, kernel in self.kernels.items()
            }
        except TypeError as error:
            return {"status": "denied", "error": {"code": "invalid_context", "message": str(error)}}
        self.session = next(iter(self.sessions.values()))
        self.stage.context = context
        return succeeded(None)

    async def call(self, call: Json) -> Json:
        if call.get("id") is not None:
            raise NotImplementedError("the API takes no id for a call")
        return self.wire(await self.sessions[depth_of(call)].acall(call["tool"], spread(call)))

    def wire(self, result: Result) -> Json:
        """A result in the protocol's form."""
        self.stage.seen.handed.append(result.text)
        error = result.error
        if error is None:
            return succeeded(result.output)
        details: Json = {}
        if error.request_id is not None:
            details["request"] = asdict(self.session.wait(error.request_id, timeout=0))
        for event in self.stage.seen.events:
            # An error names only the first of the rules that ask.
            asking = event.get("metadata", {}).get("ask")
            if asking and asking[0] == error.rule:
                details["ask"] = asking
        return refusal(error, details)

    async def leave(self, operation: Coroutine[Any, Any, object]) -> object:
        """Cancels `operation` once it waits for a port or a handler, and lets it unwind."""
        self.stage.waiting.clear()
        task = asyncio.create_task(operation)
        waiting = asyncio.create_task(self.stage.waiting.wait())
        await asyncio.wait([task, waiting], return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            return await task
        return {"status": "abandoned"}


def project_in(folder: Path) -> Path:
    root = folder / "project"
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"text of {name}")
    return root


async def play(scenario: Json) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as kernels:
        player = Player(scenario, Path(folder))
        for kernel in player.kernels.values():
            kernels.enter_context(kernel)
        return [await player.observe(step) for step in scenario["steps"]]


def obstacle_to_confinement() -> Error | None:
    with Kernel(sandbox=True) as kernel:
        tenant = kernel.tenant("acme", "human:ana")
        tenant.grant("agent:scout", "run", "shell:/")
        error = tenant.session("agent:scout", "trial").call("shell.run", {"command": ":"}).error
    return error if error is not None and error.code == "sandbox_unavailable" else None


def declarations() -> list[Json]:
    groups = json.loads((SHARED / "declarations.json").read_text())
    if obstacle := obstacle_to_confinement():
        reason = f"This machine cannot confine a process: {obstacle}"
        groups.append(
            {"status": "notImplemented", "reason": reason, "rows": ["confined-tool-process"]}
        )
    return [
        {"row": row, "status": group["status"], "reason": group["reason"]}
        for group in groups
        for row in group["rows"]
    ]


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        answer = asyncio.run(play(request["play"])) if "play" in request else declarations()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
