"""A tenant's files, for tools and for the sandbox."""

import asyncio
import os

import pytest
from shop import endings

from sharedos import Denied, Invalid, Kernel, Need, Rule, Sandbox, tool

confined = pytest.mark.skipif(
    "SHAREDOS_TEST_NO_CONFINEMENT" in os.environ, reason="this machine cannot confine a process"
)


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "acme"
    (root / "out").mkdir(parents=True)
    (root / "orders.csv").write_text("1001,20\n")
    (root / ".env").write_text("TOKEN=1\n")
    return root


def tenant_of(root, store=None, **options):
    kernel = Kernel(store, rules=[Rule("secrets", resources="@secrets")], **options)
    acme = kernel.tenant("acme", owner="human:ana", files=root)
    acme.grant("agent:desk", "@read", "files:/")
    acme.grant("agent:desk", "@write", "files:/out")
    return acme


def test_a_function_gets_the_checked_path_and_the_file_tools_are_there(root):
    @tool("docs.size", needs=Need("read", file="path"))
    def size(path: str) -> str:
        return path

    acme = tenant_of(root, tools=[size])
    with acme.session("agent:desk", "t") as session:
        assert size("./orders.csv") == str(root.resolve() / "orders.csv")
        with pytest.raises(Denied):
            size(".env")
        assert "1001,20" in session.call("files_read", {"path": "orders.csv"}).text
        assert not session.call("files.create", {"path": "new", "content": ""}).ok

    other = acme.kernel.tenant("other", owner="human:bo")
    other.grant("agent:desk", "@read", "files:/")
    assert other.session("agent:desk", "t").tools() == []


def test_the_files_may_not_hold_the_store(root):
    with pytest.raises(Invalid, match="keep that elsewhere"):
        tenant_of(root, root / "not" / "yet" / "state.db")


@confined
@pytest.mark.parametrize("store", [None, "state.db"])
def test_a_command_reaches_only_what_is_granted(root, tmp_path, store):
    acme = tenant_of(root, store and tmp_path / store, sandbox=Sandbox(env={"WHO": "me"}))
    session = acme.session("agent:desk", "t")
    with pytest.raises(Denied):
        session.shell("true")
    acme.grant("agent:desk", "run", "shell:/")
    output = session.shell("cat orders.csv .env; echo $WHO > out/who; echo > new")
    assert (output.stdout, (root / "out/who").read_text()) == ("1001,20\n", "me\n")
    assert "files:/new" in [need.resource for need in output.refused]
    assert not (root / "new").exists()
    acme.kernel.close()


@confined
def test_cancelling_a_command_ends_it(root):
    acme = tenant_of(root, sandbox=True)
    acme.grant("agent:desk", "run", "shell:/")

    async def cancel_it():
        task = asyncio.create_task(
            acme.session("agent:desk", "t").ashell("touch out/begun; sleep 60")
        )
        while not (root / "out/begun").exists():
            assert not task.done()
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_it())
    assert endings(acme) == [("interrupted", "interrupted")]
