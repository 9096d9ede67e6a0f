"""`xesim compare`: where two dumps differ, and why."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from xesim.analysis.compare import compare
from xesim.analysis.dumps import FORMATS, format_of, read_dump
from xesim.cli import options
from xesim.cli.options import AddParser, Status
from xesim.hardware.dtypes import Array

_EPILOG = """--dtype, --pitch and --format take one value for both files, or two: --dtype fp32,bf16. A file that does
not say its own type or shape takes the other's. Exits with 0 if they agree, 1 if not, and 2 for bad input."""


def register(add_parser: AddParser) -> None:
    parser = add_parser("compare", help="say where two dumps differ, and name the pattern", epilog=_EPILOG)
    parser.add_argument("expected", type=Path, help="a .npy file, raw binary or rows of text")
    parser.add_argument("actual", type=Path)
    both: dict[str, Any] = {"default": (None, None)}
    parser.add_argument("--dtype", type=_for_each(options.element_type), help="such as fp16, bf16 or int8", **both)
    parser.add_argument("--shape", type=options.sizes, metavar="ROWSxCOLUMNS")
    parser.add_argument("--pitch", type=_for_each(options.integer), help="between rows, in elements", **both)
    parser.add_argument("--format", type=_for_each(_format), help=f"{', '.join(FORMATS)}, if the name misleads", **both)
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or , for text in which it is unclear")
    parser.add_argument("--rtol", type=float, help="by default, the rounding of the narrower type")
    parser.add_argument("--atol", type=float)
    options.add_save(parser)
    options.add_json(parser)
    parser.set_defaults(run=run)


def _format(name: str) -> str:
    if name not in FORMATS:
        raise argparse.ArgumentTypeError(f"the format is one of {', '.join(FORMATS)}, not {name!r}")
    return name


def _for_each(parse: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    def parse_both(text: str) -> tuple[Any, ...]:
        values = tuple(parse(each) if each else None for each in text.split(","))
        if len(values) > 2:
            raise argparse.ArgumentTypeError(f"{text!r} is more than one value for each of the two files")
        return values if len(values) == 2 else values * 2

    return parse_both


def run(arguments: argparse.Namespace) -> int:
    paths = [arguments.expected, arguments.actual]
    options.refuse_to_overwrite(paths, [arguments.save, arguments.json])
    formats = [given or format_of(path) for path, given in zip(paths, arguments.format, strict=True)]
    expected, actual = _read_both(paths, formats, arguments)
    result = compare(expected, actual, rtol=arguments.rtol, atol=arguments.atol)
    text = str(result)
    if not result and formats == ["text", "text"] and not any(arguments.dtype) and actual.dtype.kind == "f":
        text += "\n  Text has no type, so it was held to fp64's rounding. Give --dtype to allow for a narrower one."
    options.report(text, result.as_dict(), arguments.json)
    if arguments.save:
        result.draw().save(arguments.save)
    return Status.ok if result else Status.wrong


def _read_both(paths: list[Path], formats: list[str], arguments: argparse.Namespace) -> tuple[Array, Array]:
    """The file that says more about itself is read first, and fills in what is not known of the other."""
    arrays: dict[int, Array] = {}
    for side in sorted((0, 1), key=lambda side: ("npy", "text", "raw").index(formats[side])):
        dtype, shape, pitch = arguments.dtype[side], arguments.shape, arguments.pitch[side]
        if (other := arrays.get(1 - side)) is not None:
            if formats[1 - side] == "npy" and formats[side] != "npy":
                dtype = dtype or other.dtype
            if other.ndim > 1 and (formats[side] == "raw" or pitch):
                shape = shape or other.shape
        if formats[side] != "raw" and formats[1 - side] == "raw" and arguments.pitch[0] == arguments.pitch[1]:
            pitch = None  # one pitch is the raw file's
        arrays[side] = read_dump(paths[side], dtype, shape, pitch, format=formats[side], decimal=arguments.decimal)
    expected, actual = np.squeeze(arrays[0]), np.squeeze(arrays[1])
    if expected.size == actual.size and min(expected.ndim, actual.ndim) <= 1:
        shape = max(expected.shape, actual.shape, key=len)
        return expected.reshape(shape), actual.reshape(shape)
    if expected.shape not in (actual.shape, actual.shape[::-1] if actual.ndim == 2 else None):
        first, second = (" x ".join(map(str, arrays[side].shape)) for side in (0, 1))
        raise ValueError(f"{paths[0]} has {first} elements, and {paths[1]} has {second}")
    return expected, actual
