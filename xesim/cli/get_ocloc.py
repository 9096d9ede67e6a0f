"""`xesim get-ocloc`: fetches Intel's offline compiler."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from xesim.device.sycl import ocloc


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("get-ocloc", help="fetch Intel's offline compiler, which compiled kernels need")
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=ocloc.default_folder(),
        help="where to unpack it; by default %(default)s, where xesim finds it by itself",
    )
    parser.add_argument("--mirror", metavar="URL", default="", help="a Debian mirror; by default the one that apt uses")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    program = ocloc.fetch(arguments.folder, arguments.mirror)
    if arguments.folder != ocloc.default_folder():
        print(f"To use it, set {ocloc.VARIABLE} to {program}")
    return 0
