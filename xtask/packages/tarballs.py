"""The npm packages `sharedos` and `@sharedos/PLATFORM`."""

import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

from workspace import LICENSE, LICENSE_NAME, ROOT, VERSION

SOURCES = ROOT / "packages/node"


def library(platform: str, stage: Path, out: Path) -> None:
    """Has npm pack the compiled TypeScript."""
    copy = stage / "npm"
    shutil.copytree(SOURCES, copy, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(LICENSE, copy)
    manifest = json.loads((SOURCES / "package.json").read_text())
    for key in ("scripts", "devDependencies"):
        manifest.pop(key, None)
    # In the checkout, `npm ci` would look for it in the registry.
    manifest.setdefault("optionalDependencies", {})[f"@sharedos/{platform}"] = VERSION
    (copy / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    pack = ["npm", "pack", "--loglevel=error", f"--pack-destination={out}"]
    subprocess.run(pack, cwd=copy, stdout=subprocess.DEVNULL, check=True)


def native(platform: str, module: Path, command: Path, out: Path, level: int) -> None:
    """Packs the compiled parts. npm would always compress them at the slowest level."""
    system, processor, _ = platform.split("-")
    manifest = {
        "name": f"@sharedos/{platform}",
        "version": VERSION,
        "description": f"The native module and the command of the package sharedos, for {platform}",
        "license": LICENSE_NAME,
        "os": [system],
        "cpu": [processor],
        "libc": ["glibc"],
        "main": "sharedos.node",
        # Yarn would leave it in an archive, from which no program starts.
        "preferUnplugged": True,
    }
    files = {
        "package.json": f"{json.dumps(manifest, indent=2)}\n".encode(),
        "LICENSE": LICENSE.read_bytes(),
        "sharedos.node": module.read_bytes(),
        "sharedos": command.read_bytes(),
    }
    file = out / f"sharedos-{platform}-{VERSION}.tgz"
    with tarfile.open(file, "w:gz", compresslevel=level) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(data), 0o755 if name == "sharedos" else 0o644
            archive.addfile(entry, io.BytesIO(data))
