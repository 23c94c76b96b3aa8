"""The wheels `sharedos` and `sharedos-bin`."""

import base64
import hashlib
import json
import os
import platform
import re
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

from workspace import LICENSE, LICENSE_NAME, ROOT, VERSION

SOURCES = ROOT / "packages/python"


def library(module: Path, stage: Path, out: Path, level: int) -> None:
    """Has maturin pack the Python source with `module`, and find its platform tag."""
    cargo = os.environ.get("CARGO", "cargo")
    environment = {
        **os.environ,
        "CARGO": str(Path(__file__).with_name("cargo-built.sh")),
        "REAL_CARGO": cargo,
        "BUILT_MESSAGE": json.dumps(_built_message(cargo, module)),
    }
    maturin = [str(Path(sys.executable).with_name("maturin")), "build", "--locked"]
    options = [f"--out={out}", f"--target-dir={stage}", f"--compression-level={level}"]
    subprocess.run([*maturin, *options], cwd=SOURCES, env=environment, check=True)


def _built_message(cargo: str, module: Path) -> dict[str, object]:
    """What cargo prints when it has built `module`."""
    listing = [cargo, "metadata", "--format-version=1", "--no-deps"]
    packages = json.loads(subprocess.check_output(listing, cwd=SOURCES))["packages"]
    [package] = [it for it in packages if it["name"] == "sharedos-python"]
    [target] = [it for it in package["targets"] if "cdylib" in it["kind"]]
    return {
        "reason": "compiler-artifact",
        "package_id": package["id"],
        "manifest_path": package["manifest_path"],
        "target": target,
        "profile": {
            "opt_level": "0",
            "debuginfo": 0,
            "debug_assertions": False,
            "overflow_checks": False,
            "test": False,
        },
        "features": [],
        "filenames": [str(module)],
        "executable": None,
        "fresh": True,
    }


def command(program: Path, out: Path, level: int) -> None:
    """Packs `program` inside a package. maturin would put it on `PATH`, where we never look."""
    code = program.read_bytes()
    tag = f"py3-none-{_platform_tag(code)}"
    info = f"sharedos_bin-{VERSION}.dist-info"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: sharedos-bin",
        f"Version: {VERSION}",
        "Summary: The sharedos command, prebuilt",
        f"License-Expression: {LICENSE_NAME}",
        "License-File: LICENSE",
        "Description-Content-Type: text/markdown",
        "",
        (SOURCES / "bin/README.md").read_text(),
    ]
    wheel = f"Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        "sharedos_bin/__init__.py": (SOURCES / "bin/sharedos_bin/__init__.py").read_bytes(),
        "sharedos_bin/sharedos": code,
        f"{info}/METADATA": "\n".join(metadata).encode(),
        f"{info}/WHEEL": wheel.encode(),
        f"{info}/licenses/LICENSE": LICENSE.read_bytes(),
    }
    record = "".join(f"{name},{_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    with zipfile.ZipFile(out / f"sharedos_bin-{VERSION}-{tag}.whl", "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if data is code else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, level)


def _platform_tag(code: bytes) -> str:
    """Names the oldest glibc that has every version of a symbol that `code` asks for."""
    minor = max(int(it) for it in re.findall(rb"\0GLIBC_2\.(\d+)", code))
    return f"manylinux_2_{minor}_{platform.machine()}"


def _digest(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
