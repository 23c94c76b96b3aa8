"""What the packages take from the Rust workspace."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LICENSE = ROOT / "LICENSE"

_package = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION: str = _package["version"]
LICENSE_NAME: str = _package["license"]
