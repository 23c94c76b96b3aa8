"""The frameworks are optional."""

import importlib
import subprocess
import sys

import pytest


def test_the_package_imports_no_framework():
    code = "import sys, sharedos; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [it for it in loaded if it.startswith(("lang", "pydantic", "agents", "openai"))]


@pytest.mark.parametrize(
    ("adapter", "missing", "package"),
    [
        ("langchain", "langchain.agents.middleware", "langchain"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_a_missing_framework_is_named(adapter, missing, package, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, f"sharedos.{adapter}", raising=False)
    with pytest.raises(ImportError, match=f"the package {package} .*pip install"):
        importlib.import_module(f"sharedos.{adapter}")
