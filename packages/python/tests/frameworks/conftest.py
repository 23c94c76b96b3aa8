import importlib
import os

import desk as support
import pytest

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
)


@pytest.fixture(params=["langchain", "pydantic_ai", "openai_agents"])
def framework(request):
    """The module that runs an agent of each framework."""
    return importlib.import_module(f"with_{request.param}")


@pytest.fixture(autouse=True)
def ran():
    support.ran.clear()
    return support.ran


@pytest.fixture
def desk():
    """The desk in memory, with its session entered."""
    opened = support.Desk()
    with opened.kernel, opened.session:
        yield opened
