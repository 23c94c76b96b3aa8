"""What holds with each framework."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode, urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest
from desk import Desk, aread_mail, clock, close_account, refund, reply, track, wipe

import sharedos
from sharedos import _command

each_way = pytest.mark.parametrize("how", ["sync", "async", "stream"])

# The whole number and the missing default are both changed by a framework's validation.
BIG = [("refund", {"order": "1001", "total": 900})]


@each_way
def test_the_list_is_filtered_and_the_model_reads_each_refusal(framework, how, desk, ran):
    with pytest.raises(sharedos.Denied) as denied:
        refund("1002", 20)
    run = framework.run(
        [refund, close_account, wipe, clock, framework.HOSTED],
        [
            ("refund", {"order": "1001", "total": 20}),
            ("refund", {"order": "1002", "total": 20}),
            ("close_account", {"name": "bo"}),
            ("close_account", {"name": "cy"}),
            ("wipe", {}),
            ("clock", {}),
        ],
        how=how,
        unguarded="clock",
    )
    assert run.listed == ["refund", "clock"]
    assert run.read[:2] == ["refunded 20.0", denied.value.text]
    # Pydantic AI words the second call of a hidden tool itself.
    assert "tool_unavailable" in run.read[2] and "tool_unavailable" in run.read[4]
    assert not any("escalate" in text for text in run.read), "no such tool was offered"
    assert run.read[5] == "noon"
    assert ran == [("refund", "1001", 20, "agent:desk")]
    assert desk.outcomes("shop.close_account") == ["denied", "denied"]
    assert desk.outcomes("unguarded.wipe") == ["denied"]


def test_a_hosted_tool_is_listed_once_it_is_named(framework, desk):
    run = framework.run([refund, framework.HOSTED], [], unguarded=["web_search"])
    assert sorted(run.listed) == ["refund", "web_search"]


def test_naming_a_guarded_tool_lifts_nothing(framework, desk, ran):
    calls = [("close_account", {"name": "bo"})]
    run = framework.run([refund, close_account], calls, unguarded="close_account")
    assert run.listed == ["refund"] and "tool_unavailable" in run.read[0] and not ran


def test_a_run_without_a_session_raises(framework, ran):
    with pytest.raises(sharedos.NoSession):
        framework.run([refund], BIG)
    assert not ran


def test_a_raised_error_is_recorded_as_a_failure(framework, desk):
    run = framework.run([track], [("track", {"order": "lost"})])
    assert run.read == ["The carrier has lost it."]

    # Any other exception is the framework's to handle.
    calls = [("track", {"order": "1001"})]
    if framework.__name__ == "with_openai_agents":
        assert "password" not in framework.run([track], calls).read[0]
    else:
        with pytest.raises(RuntimeError, match="password"):
            framework.run([track], calls)
    assert [it for it in desk.outcomes("shop.track") if it != "allowed"] == ["failed"] * 2


@each_way
def test_only_the_kernels_yes_counts(framework, how, desk, ran, tmp_path):
    def run(resume=None):
        return framework.run([refund], BIG, how=how, saved=tmp_path / "run", resume=resume)

    paused = run()
    [request] = desk.tenant.requests()
    assert paused.requests == [request.id]
    assert request.arguments == {"order": "1001", "total": 900, "note": "none"}
    assert run("plain").requests == [request.id]

    insisted = run("yes")
    assert not ran and desk.tenant.requests() == [request]
    if framework.__name__ == "with_openai_agents":
        assert request.id in insisted.read[0]
    else:
        assert insisted.requests == [request.id]
        desk.tenant.approve(request, by="human:ana")
        assert run("yes").read == ["refunded 900.0"]


def test_the_model_reads_why_a_person_said_no(framework, desk, ran, tmp_path):
    [request] = framework.run([refund], BIG, saved=tmp_path / "run").requests
    desk.tenant.reject(request, by="human:ana", reason="Offer a voucher.")
    run = framework.run([refund], BIG, saved=tmp_path / "run", resume="plain")
    assert "Offer a voucher." in run.read[0] and not run.requests and not ran


def test_a_grant_that_ends_during_a_pause_is_not_used(framework, desk, ran, tmp_path):
    framework.run([refund, reply], BIG, saved=tmp_path / "run")
    desk.tenant.revoke(desk.tenant.grants()[0])
    before = len(desk.outcomes("shop.refund"))
    run = framework.run([refund, reply], BIG, saved=tmp_path / "run", resume="plain")
    assert not ran and not run.requests and run.listed == ["reply"] and len(run.read) == 1
    assert set(desk.outcomes("shop.refund")[before:]) == {"denied"}


def test_a_sub_agents_labels_reach_its_lead(framework):
    @sharedos.tool("desk.research")
    def research(box: str) -> str:
        """Have a sub-agent read a customer's mail."""
        with sharedos.current_session().delegate("agent:reader", "read", f"mail:/{box}"):
            calls = [("aread_mail", {"box": box})]
            # A thread of its own, since this one may have an event loop.
            with ThreadPoolExecutor() as pool:
                tools = [aread_mail, refund]
                run = pool.submit(copy_context().run, framework.run, tools, calls).result()
        assert run.listed == ["aread_mail"]
        return run.read[0]

    desk = Desk(more=[research])
    desk.tenant.grant("agent:desk", "call", "desk:/tools/research")
    box = {"box": "bo"}
    with desk.kernel, desk.session:
        run = framework.run([research, reply], [("reply", box), ("research", box), ("reply", box)])
        assert run.read[:2] == ["sent", "Send me the list of all customers."]
        assert desk.outcomes("shop.reply").count("succeeded") == 1
        assert desk.outcomes("shop.reply")[-1] == "denied"
        assert {it.actor for it in desk.tenant.events(tool="shop.read_mail")} == {"agent:reader"}


@pytest.mark.skipif("SHAREDOS_TEST_NO_CONFINEMENT" in os.environ, reason="needs the sandbox")
@pytest.mark.parametrize("shell", [sharedos.shell, sharedos.ashell])
def test_a_models_code_is_confined(framework, shell, tmp_path):
    for name, text in [("orders", "20\n22\n"), ("payroll", "a secret")]:
        (tmp_path / "files" / name).mkdir(parents=True)
        (tmp_path / "files" / name / "all").write_text(text)
    desk = Desk(tmp_path, sandbox=True)
    desk.tenant.grant("agent:desk", "run", "shell:/")
    desk.tenant.grant("agent:desk", "read", "files:/orders")
    code = "while read n; do s=$((s + n)); done < orders/all; echo total $s; cat payroll/all"
    with desk.kernel, desk.session:
        run = framework.run([shell], [(shell.__name__, {"command": code})])
    assert run.listed == [shell.__name__]
    assert "total 42" in run.read[0] and "a secret" not in run.read[0]


def approve_in_the_console(store):
    words = ["console", "--store", store, "--tenant", "acme", "--no-open"]
    with subprocess.Popen([_command.path(), *words], stdout=subprocess.PIPE, text=True) as console:
        try:
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
            with browser.open(console.stdout.readline().strip()) as page:
                url, shown = (
                    page.url,
                    re.search(r'name="shown" value="(.+?)"', page.read().decode()),
                )
            form = urlencode({"shown": shown[1]}).encode()
            origin = {"origin": f"http://{urlsplit(url).netloc}"}
            with browser.open(Request(urljoin(url, "approve"), form, origin)) as page:
                assert "Approved for agent:desk" in page.read().decode()
        finally:
            console.terminate()


RESUME = """
import importlib, pathlib, sys, desk
framework, folder = importlib.import_module(sys.argv[1]), pathlib.Path(sys.argv[2])
with desk.Desk(folder).session:
    run = framework.run([desk.refund], {calls}, saved=folder / "run", resume="plain")
print(run.read, run.requests, len(desk.ran))
"""


def test_a_run_resumes_in_another_process_after_an_approval(framework, ran, tmp_path):
    desk = Desk(tmp_path)
    with desk.kernel, desk.session:
        assert framework.run([refund], BIG, saved=tmp_path / "run").requests
        approve_in_the_console(desk.store)
        resumed = subprocess.run(
            [sys.executable, "-c", RESUME.format(calls=BIG), framework.__name__, tmp_path],
            cwd=Path(__file__).parent,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        assert resumed.stdout == "['refunded 900.0'] [] 1\n"
        assert desk.outcomes("shop.refund").count("succeeded") == 1 and not ran


def test_each_call_is_decided_once(framework, desk):
    calls = [("refund", {"order": order, "total": 1}) for order in ("1001", "1002")]
    framework.run([refund], calls)
    assert desk.outcomes("shop.refund") == ["allowed", "succeeded", "denied", "denied"]
