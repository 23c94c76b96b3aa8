"""No function runs before its decision is recorded, and the record tells what happened."""

import asyncio
import contextvars
import signal
import threading

import pytest
from shop import desk, endings

from sharedos import Kernel, NoSession, ToolFailed, Unavailable, current_call, tool


def test_the_function_runs_after_its_decision_in_the_callers_thread_and_context(store, tenant_id):
    variable = contextvars.ContextVar("variable")

    @tool("job.look")
    def look():
        call = current_call()
        last = acme.events()[-1]
        assert (last.type, last.outcome, last.call_id) == (
            "authorization.checked",
            "allowed",
            call.id,
        )
        return threading.current_thread(), variable.get(), call.actor, call.tenant

    acme, session = desk(look, store=store, tenant_id=tenant_id)
    variable.set("mine")
    with session:
        assert look() == (threading.current_thread(), "mine", "agent:desk", tenant_id)
    with pytest.raises(NoSession):
        current_call()
    with pytest.raises(NoSession, match=r"with tenant\.session"):
        look()


def test_nothing_runs_when_the_audit_sink_fails_and_the_store_has_the_refusal():
    ran, is_down, reported = [], True, []

    @tool("job.work")
    def work():
        ran.append(True)

    def audit(events):
        if is_down:
            raise OSError("the disk is full")

    acme, session = desk(work, audit=audit, on_error=reported.append)
    with session:
        with pytest.raises(Unavailable, match="the disk is full") as outage:
            work()
        assert (ran, outage.value.code) == ([], "audit_unavailable")
        assert isinstance(outage.value.__cause__, OSError)
        is_down = False
        work()
    assert endings(acme) == [("denied", "audit_unavailable"), ("succeeded", None)]
    assert {error.port for error in reported} == {"audit"}


def test_an_exception_is_the_callers_own_and_is_kept_from_a_model():
    mine, reported = KeyError("a secret"), []

    @tool("job.fail")
    def fail():
        raise mine

    acme, session = desk(fail, on_error=reported.append)
    with session, pytest.raises(KeyError) as raised:
        fail()
    assert raised.value is mine
    result = session.call("job_fail")
    assert isinstance(result.error, ToolFailed)
    assert "secret" not in result.text
    assert [error.__cause__ for error in reported] == [mine]
    assert endings(acme) == [("failed", "tool_execution_failed")] * 2


def test_a_tool_that_changed_nothing_gets_its_use_back():
    @tool("once.fail")
    def fail(unchanged: bool):
        raise ToolFailed("Try later.", code="busy", unchanged=unchanged)

    acme, session = desk(fail)
    acme.grant("agent:desk", "call", "once:/tools/fail", uses=1)
    texts = [session.call(fail, {"unchanged": it}).text for it in (True, False, False)]
    assert texts[:2] == ["busy: Try later."] * 2
    assert texts[2].startswith("grant_exhausted")


def test_an_inner_tools_promise_gives_the_outer_one_nothing_back():
    @tool("job.mail")
    def mail():
        raise ToolFailed("Try later.", unchanged=True)

    @tool("once.pay")
    def pay():
        mail()

    acme, session = desk(pay, mail)
    acme.grant("agent:desk", "call", "once:/tools/pay", uses=1)
    assert [session.call(pay).error.code for _ in range(2)] == [
        "tool_execution_failed",
        "grant_exhausted",
    ]


def test_daemon_threads_in_mid_call_do_not_spoil_the_exit(python):
    source = """
        import dataclasses, threading
        from sharedos import Kernel, tool

        @dataclasses.dataclass
        class Line:
            number: int

        @tool("job.take")
        def take(line: Line): ...

        acme = Kernel(tools=[take], ceiling=lambda *_: False).tenant("acme", owner="human:ana")
        acme.grant("agent:desk", "call", "job:/tools")
        calls = threading.Semaphore(0)

        def work():
            while True:
                acme.session("agent:desk", "t").call(take, {"line": {"number": 1}})
                calls.release()

        for _ in range(8):
            threading.Thread(target=work, daemon=True).start()
        for _ in range(50):
            calls.acquire()
    """
    for _ in range(4):
        program = python(source)
        assert (program.communicate()[1], program.returncode) == ("", 0)


@pytest.mark.parametrize("finishes", [False, True])
def test_a_cancelled_function_unwinds_before_its_ending_is_recorded(store, tenant_id, finishes):
    @tool("job.slow")
    async def slow(started):
        try:
            begun.set()
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            assert endings(acme) == []
            if finishes:
                return "done all the same"
            raise

    async def cancel_it():
        task = asyncio.create_task(slow(None))
        await begun.wait()
        task.cancel()
        return (await asyncio.gather(task, return_exceptions=True))[0]

    begun = asyncio.Event()
    acme, session = desk(slow, store=store, tenant_id=tenant_id)
    with session:
        ending = asyncio.run(cancel_it())
    if finishes:
        assert (ending, endings(acme)) == ("done all the same", [("succeeded", None)])
    else:
        assert isinstance(ending, asyncio.CancelledError)
        assert endings(acme) == [("interrupted", "interrupted")]


def test_a_call_that_is_cancelled_while_it_is_recorded_never_runs_and_spends_nothing():
    ran, recording, cancelled = [], asyncio.Event(), asyncio.Event()

    @tool("once.work")
    async def work():
        ran.append(True)

    async def audit(events):
        recording.set()
        await cancelled.wait()

    async def cancel_it():
        task = asyncio.create_task(work())
        await recording.wait()
        task.cancel()
        await asyncio.sleep(0)
        cancelled.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    acme, session = desk(work, audit=audit)
    acme.grant("agent:desk", "call", "once:/tools/work", uses=1)
    with session:
        asyncio.run(cancel_it())
    assert (ran, endings(acme)) == ([], [("interrupted", "interrupted")])
    assert acme.grants()[-1].uses_left == 1


PROGRAM = """
    import asyncio, os, sys, threading, time
    from sharedos import Kernel, tool

    store, tenant, how = sys.argv[1:]
    begun = threading.Event()

    def begin():
        print("begun", flush=True)
        begun.set()

    @tool("job.slow")
    def slow():
        begin()
        if how == "exit":
            sys.exit(3)
        if how == "die":
            os._exit(3)
        time.sleep(60)

    @tool("job.aslow")
    async def aslow():
        begin()
        await asyncio.sleep(60)

    def audit(events):
        print(*(event.outcome for event in events), flush=True)

    def in_session(work):
        with acme.session("agent:desk", "t"):
            work()

    acme = Kernel(store, tools=[slow, aslow], audit=audit).tenant(tenant, owner="human:ana")
    acme.grant("agent:desk", "call", "job:/tools")
    if how == "thread":
        threading.Thread(target=in_session, args=[slow], daemon=True).start()
        begun.wait()
    else:
        in_session((lambda: asyncio.run(aslow())) if how == "async ctrl-c" else slow)
"""


@pytest.mark.parametrize("how", ["ctrl-c", "async ctrl-c", "exit", "thread", "die"])
def test_a_process_that_ends_in_mid_call_leaves_a_true_record(python, database, tenant_id, how):
    program = python(PROGRAM, database, tenant_id, how)
    assert [program.stdout.readline() for _ in range(2)] == ["succeeded allowed\n", "begun\n"]
    if how.endswith("ctrl-c"):
        program.send_signal(signal.SIGINT)
    printed, errors = program.stdout.read(), program.stderr.read()
    assert program.wait() == {"exit": 3, "die": 3, "thread": 0}.get(how, -signal.SIGINT), errors

    acme = Kernel(database).tenant(tenant_id, owner="human:ana")
    last = acme.events()[-1]
    if how == "die":
        assert (last.type, last.outcome, printed) == ("authorization.checked", "allowed", "")
    else:
        assert (last.type, last.outcome, printed) == (
            "tool.invoked",
            "interrupted",
            "interrupted\n",
        )


def test_ctrl_c_ends_a_wait(python):
    program = python("""
        from sharedos import Kernel
        acme = Kernel().tenant("acme", owner="human:ana")
        acme.grant("agent:desk", "request", "sharedos:/escalation")
        session = acme.session("agent:desk", "t")
        asked = session.call("sharedos.escalate", {"reason": "please"})
        print("waiting", flush=True)
        session.wait(asked.output["id"])
    """)
    assert program.stdout.readline() == "waiting\n"
    program.send_signal(signal.SIGINT)
    assert program.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
