"""Packs what cargo has built as two wheels and two npm tarballs. `cargo xtask package` runs it."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import tarballs
import wheels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--command", "--python-module", "--node-module", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--platform", required=True, help="as npm names it: linux-x64-gnu")
    parser.add_argument("--debug", action="store_true", help="pack quickly, and larger")
    given = parser.parse_args()

    level = 1 if given.debug else 9
    given.out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        command = stripped(given.command, stage)
        wheels.library(stripped(given.python_module, stage), stage, given.out, level)
        wheels.command(command, given.out, level)
        tarballs.library(given.platform, stage, given.out)
        module = stripped(given.node_module, stage)
        tarballs.native(given.platform, module, command, given.out, level)
    for file in sorted(given.out.iterdir()):
        print(f"{file.stat().st_size / 1e6:6.1f} MB  {file}")


def stripped(file: Path, stage: Path) -> Path:
    """A copy without symbols. maturin moves the file that it packs, so it never gets cargo's own."""
    copy = stage / file.name
    subprocess.run(["strip", "-o", copy, file], check=True)
    return copy


if __name__ == "__main__":
    main()
