"""The `xesim` command."""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import sys
from collections.abc import Sequence

from xesim.cli import compare, demo, devices, execute, explain, get_ocloc, layout, run, selftest, tdesc
from xesim.cli.options import Status
from xesim.device.errors import DeviceError

_COMMANDS = (run, execute, compare, layout, tdesc, explain, devices, selftest, get_ocloc, demo)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="xesim", description="XeTLA's tile API, simulated and checked on a CPU.")
    parser.add_argument("--version", action="version", version=f"xesim {importlib.metadata.version('xesim')}")
    commands = parser.add_subparsers(required=True, metavar="command", dest="command")
    for command in _COMMANDS:
        command.register(commands.add_parser)
    words = list(sys.argv[1:] if argv is None else argv)
    end = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.script_arguments = words[end + 1 :]
    try:
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print(f"xesim {arguments.command}: interrupted", file=sys.stderr)
        return Status.interrupted
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.interrupted
    except (ValueError, OSError, DeviceError, argparse.ArgumentTypeError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"xesim {arguments.command}: error: {cause}", file=sys.stderr)
        return Status.bad_input
