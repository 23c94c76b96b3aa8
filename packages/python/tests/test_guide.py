"""The code in the guide and the README runs, and type-checks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def code_of(page):
    """Its blocks as one program."""
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert blocks
    if "SHAREDOS_TEST_NO_CONFINEMENT" in os.environ:
        blocks = [block for block in blocks if "sandbox=" not in block]
    return "\n".join(blocks)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/guides/python.md", "packages/python/README.md"]
)
def test_the_code_runs(python, page):
    program = python(code_of(page))
    assert program.communicate()[1] == ""
    assert program.returncode == 0


def test_the_guide_type_checks_and_a_wrong_argument_does_not(tmp_path):
    (tmp_path / "guide.py").write_text(code_of("docs/guides/python.md") + 'refund("1001", "20")\n')
    checker = [sys.executable, "-m", "mypy", "--strict", "guide.py"]
    found = {**os.environ, "MYPYPATH": str(ROOT / "packages/python")}
    checked = subprocess.run(checker, cwd=tmp_path, env=found, capture_output=True, text=True)
    errors = [line for line in checked.stdout.splitlines() if ": error: " in line]
    assert len(errors) == 1 and 'Argument 2 to "refund"' in errors[0], checked.stdout


def test_importing_brings_no_event_loop_or_framework(python):
    program = python(
        "import sys, sharedos; print({'asyncio', 'pydantic', 'logging'} & set(sys.modules))"
    )
    assert program.communicate() == ("set()\n", "")
