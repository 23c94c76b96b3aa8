import os
import signal
import subprocess
import sys
import textwrap
import uuid

import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store" / "state.db")
    return os.environ["SHAREDOS_TEST_POSTGRES"]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "postgres":
        return os.environ["SHAREDOS_TEST_POSTGRES"]
    return None if request.param == "memory" else str(tmp_path / "store" / "state.db")


@pytest.fixture
def tenant_id():
    """All tests share one PostgreSQL database."""
    return f"acme-{uuid.uuid4().hex}"


# A background job ignores Ctrl-C, and so would the programs that it starts, unless it has a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def python(tmp_path):
    """Starts a program in another process."""

    def start(source, *arguments):
        script = tmp_path / "program.py"
        script.write_text(textwrap.dedent(source))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, script, *arguments], cwd=tmp_path, **pipes)

    return start
