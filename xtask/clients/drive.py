"""Drives real agent clients through SharedOS. `cargo xtask clients` starts this."""

import argparse
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from cases import CaseTrial
from clients import CLIENTS
from denials import Denials
from dotfiles import Dotfiles
from keys import Keys
from project import Project
from screens import Screen
from trials import Confined, GatewayOnly, Trial

KINDS: tuple[type[Trial], ...] = (Confined, GatewayOnly, Denials, Dotfiles, Keys, CaseTrial, Screen)

# Clients read these whatever their home is.
MACHINE_SETTINGS = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask clients")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CLIENTS))
    parser.add_argument("--mode", choices=[kind.mode for kind in KINDS], help="try only one")
    parser.add_argument("--keep", action="store_true", help="keep the logs even if all goes well")
    parser.add_argument("--sharedos", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--modules", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.names:
        if name not in CLIENTS:
            parser.error(f"there is no client {name!r}; choose from {', '.join(CLIENTS)}")
    require_isolation()

    folder = Path(tempfile.mkdtemp(prefix="sharedos-clients-"))
    search_path = link_programs(folder / "bin", options.sharedos, options.modules)
    trials: list[Trial] = []
    for kind in KINDS:
        if options.mode not in (None, kind.mode):
            continue
        print_row("client", "trial", list(kind.checks))
        for name in dict.fromkeys(options.names or CLIENTS):
            for variant in kind.variants(CLIENTS[name]):
                project = Project(folder / f"{name}-{variant}", search_path)
                trial = kind(CLIENTS[name], project, variant)
                trial.run()
                print_row(name, variant, [verdict(trial, check) for check in kind.checks])
                trials.append(trial)
        print()

    for trial in trials:
        for remark in trial.remarks:
            print(f"{trial.client.name}, {trial.variant}: {remark}")
        for check, evidence in trial.failures.items():
            print(f"{trial.client.name}, {trial.variant}, {check}: {evidence[:800]!r}")
    fell_short = any(trial.failures for trial in trials)
    if fell_short or options.keep:
        print(f"The projects, the commands' output and the model's requests are in {folder}.")
    else:
        shutil.rmtree(folder)
    return 1 if fell_short else 0


def require_isolation() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The clients must have only loopback. Start this with `cargo xtask clients`.")
    for settings in MACHINE_SETTINGS:
        if Path(settings).exists():
            sys.exit(f"A client would obey {settings}. Use a machine that does not have it.")


def link_programs(folder: Path, sharedos: Path, modules: Path) -> str:
    """Returns a `PATH` that has the system's programs, Node.js, SharedOS and the pinned clients."""
    node = shutil.which("node") or sys.exit("The clients need Node.js 20 or later.")
    programs = {name: modules / client.program for name, client in CLIENTS.items()}
    folder.mkdir()
    for name, program in {**programs, "sharedos": sharedos}.items():
        (folder / name).symlink_to(program.resolve(strict=True))
    return f"{folder}:{Path(node).resolve().parent}:/usr/bin:/bin"


def verdict(trial: Trial, check: str) -> str:
    return "FAILED" if check in trial.failures else "ok"


def print_row(client: str, mode: str, cells: list[str]) -> None:
    print("".join(f"{cell:10}" for cell in (client, mode, *cells)).rstrip(), flush=True)


if __name__ == "__main__":
    sys.exit(main())
