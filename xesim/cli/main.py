"""The `xesim` command."""

from __future__ import annotations

import argparse
import importlib.metadata
from collections.abc import Sequence

from xesim.cli import demo

_COMMANDS = (demo,)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="xesim", description="XeTLA's tile API, simulated and checked on a CPU.")
    parser.add_argument("--version", action="version", version=f"xesim {importlib.metadata.version('xesim')}")
    commands = parser.add_subparsers(required=True, metavar="command")
    for command in _COMMANDS:
        command.register(commands.add_parser)
    arguments = parser.parse_args(argv)
    status: int = arguments.run(arguments)
    return status
