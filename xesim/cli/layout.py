"""`xesim layout`: which register holds which element of a tile. `lanes` answers for lanes."""

from __future__ import annotations

import argparse
import math
import re
import reprlib

import xesim as xe
from xesim.cli import lanes, options
from xesim.cli.options import AddParser, Status
from xesim.hardware.arch import ARCHS
from xesim.lanes.names import EXAMPLES
from xesim.limits import MAX_TYPE_CHARS

_EXAMPLE = "tile_desc_t<32, 16, 16, 8, reg_layout::vnni_tiled>"
_XETLA = re.compile(r"_desc_t|\btile_|TileDesc")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_DESC = re.compile(r"\b(?:tile_desc_t\s*<([^<>]*)>|TileDesc\(([^()]*)\))")
_ELEMENT = re.compile(r"\btile_t\s*<\s*([\w:]+)\s*,")
_CAST = re.compile(r"\([\w: ]*(int|_t|reg_layout)\)")


def register(add_parser: AddParser) -> None:
    parser = add_parser(
        "layout",
        help="draw which register or lane holds each element of a tile, a 2D load or a DPAS operand",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n  ".join(
            ["names, which need quotes in a shell:", _EXAMPLE, *EXAMPLES, "#ttig.dpas<{repeatCount = 8, ...}>"]
        ),
    )
    parser.add_argument("type", nargs="?", help="a name from XeTLA, sycl-tla, OpenCL C or Triton, as below")
    parser.add_argument(
        "--dtype", type=options.element_type, help="by default a load's own, a pasted tile_t's, or fp16"
    )
    options.add_save(parser)
    tiles = parser.add_argument_group("for a tile")
    tiles.add_argument("--tile", type=options.two_sizes, metavar="XxY", help="columns x rows, in XeTLA's order")
    tiles.add_argument("--block", type=options.two_sizes, metavar="XxY", help="by default, the whole tile")
    tiles.add_argument("--reg-layout", choices=[each.value for each in xe.RegLayout])
    tiles.add_argument("--arch", choices=ARCHS, default="pvc", help="for the size of a register, and the lanes of DPAS")
    lanes.add_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    dtype = arguments.dtype
    if arguments.type is None and arguments.tile:
        tile_x, tile_y = arguments.tile
        block_x, block_y = arguments.block or arguments.tile
        desc = xe.TileDesc(tile_x, tile_y, block_x, block_y, arguments.reg_layout or "tiled")
    elif not arguments.type or arguments.tile or arguments.block or arguments.reg_layout:
        raise ValueError(f"give either a type, such as '{_EXAMPLE}' or '{EXAMPLES[0]}', or --tile with its other flags")
    elif _XETLA.search(arguments.type):
        desc, dtype = parse_type(arguments.type, dtype)
    else:
        return lanes.run(arguments, arguments.type, dtype)
    if lanes.is_asked_for(arguments):
        return lanes.run(arguments, desc, dtype)
    picture = desc.draw(dtype=dtype or xe.fp16, arch=arguments.arch)
    print(picture)
    if arguments.save:
        picture.save(arguments.save)
    return Status.ok


def parse_type(text: str, dtype: xe.DType | None = None) -> tuple[xe.TileDesc, xe.DType | None]:
    """The descriptor in some C++; and unless `dtype` is given, the element type of a tile_t around it."""
    if len(text) > MAX_TYPE_CHARS:
        raise ValueError(f"{len(text):,} characters are more than the {MAX_TYPE_CHARS:,} that are read; paste one type")
    source = _COMMENT.sub(" ", text)
    desc, element = _parse_desc(source), _ELEMENT.search(source)
    return desc, dtype or (options.element_type(element[1]) if element else None)


def _parse_desc(source: str) -> xe.TileDesc:
    """As it is written in source, or as a compiler prints it in an error."""
    if not (match := _DESC.search(source)):
        raise ValueError(f"there is no tile_desc_t in {reprlib.repr(source.strip())}; one looks like {_EXAMPLE}")
    parameters = [_CAST.sub("", each).strip() for each in (match[1] or match[2] or "").split(",")]
    if len(parameters) not in (4, 5):
        raise ValueError(f"a tile_desc_t has four sizes and a layout, and this has {len(parameters)} parameters")
    tile_x, tile_y, block_x, block_y = map(_parse_size, parameters[:4])
    layout = parameters[4].rpartition("::")[2].strip("'\" ") if parameters[4:] else "tiled"
    by_code = {str(code): each for code, each in enumerate(xe.RegLayout)}
    return xe.TileDesc(tile_x, tile_y, block_x, block_y, by_code.get(layout) or xe.RegLayout(layout))


def _parse_size(text: str) -> int:
    try:
        size = math.prod(map(options.integer, text.split("*")))
    except argparse.ArgumentTypeError:
        raise ValueError(f"{reprlib.repr(text)} is not a number; put its value in its place") from None
    if size.bit_length() > 32:
        raise ValueError(f"{reprlib.repr(text)} does not fit in the uint32_t of a size")
    return size
