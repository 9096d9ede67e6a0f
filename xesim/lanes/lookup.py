"""`lane_layout`: from a name or a tile, and the user's options, to a layout."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence

import attrs

from xesim.hardware.arch import ARCHS
from xesim.hardware.dtypes import DType, DTypeLike, as_dtype, element_of, fp16
from xesim.lanes.layout import LaneLayout, LaneOrder
from xesim.lanes.loads import block_layout, check_block, surprises, tile_layout
from xesim.lanes.names import Copy, Multiply, read_name
from xesim.lanes.operands import Product
from xesim.lanes.triton import Encoding, read_encoding
from xesim.limits import MAX_TYPE_CHARS
from xesim.tile.desc import TileDesc
from xesim.tile.tile import Tile

_USUAL_LANES = 16
_LANE_COUNTS = (1, 2, 4, 8, 16, 32)


def lane_layout(
    subject: str | TileDesc | Tile,
    operand: str | None = None,
    *,
    dtype: DTypeLike = None,
    order: LaneOrder | str | None = None,
    lanes: int | None = None,
    shape: tuple[int, int] | None = None,
) -> LaneLayout:
    """Which lane holds each element of a 2D load or store, of an operand of DPAS, or of a tile.

    Args:
        subject: A tile; an atom of sycl-tla; an OpenCL builtin; a 2D message in vISA; or Triton's DPAS attribute.
        operand: For a DPAS, "a", "b", "c" or "d".
        dtype: For a load, the type of the elements, which may be narrower than the message's. For a `TileDesc` too.
        order: "builtin" or "registers". The default is what code that uses this name gets.
        lanes: The size of the sub-group, which is 16 by default.
        shape: For Triton's attribute, that of the tensor.
    """
    chosen_type, chosen_order = None if dtype is None else as_dtype(dtype), None if order is None else LaneOrder(order)
    if lanes is not None and (not isinstance(lanes, int) or lanes not in _LANE_COUNTS):
        raise ValueError(f"a sub-group has a power of two lanes up to {_LANE_COUNTS[-1]}, not {reprlib.repr(lanes)}")
    match named := _read(subject):
        case Encoding():
            _refuse("Triton's DPAS attribute", dtype=dtype, lanes=lanes)
            operand = _operand(operand, named.operands or ["c"]).replace("d", "c")
            return named.layout(operand, chosen_order or LaneOrder.builtin, shape)
        case Multiply():
            _refuse(named.name, dtype=dtype, shape=shape)
            return _of_product(named, _operand(operand, []), chosen_order or named.order, lanes or _USUAL_LANES)
        case Copy():
            _refuse(named.name, operand=operand, shape=shape)
            return _of_copy(named, chosen_type, chosen_order or named.order, lanes or _USUAL_LANES)
    _refuse("a tile", operand=operand, shape=shape)
    if chosen_order is LaneOrder.builtin:
        raise ValueError("a tile has only the order of its registers, since no builtin deals it to lanes")
    desc, own_type = (named.desc, named.dtype) if isinstance(named, Tile) else (named, fp16)
    return tile_layout(desc, chosen_type or own_type, lanes or _USUAL_LANES)


def operands_named(text: str) -> Sequence[str | None]:
    """Those that the text has a layout for. A load has just None."""
    named = _read(text)
    if isinstance(named, Encoding):
        return named.operands or list("c" if named.shapes else "abc")
    return list("abc") if isinstance(named, Multiply) else [None]


def _read(subject: object) -> Encoding | Multiply | Copy | TileDesc | Tile:
    if isinstance(subject, TileDesc | Tile):
        return subject
    if not isinstance(subject, str):
        raise TypeError(f"lane_layout takes a name, a TileDesc or a Tile, not {reprlib.repr(subject)}")
    if len(subject) > MAX_TYPE_CHARS:
        raise ValueError(f"{len(subject):,} characters are more than the {MAX_TYPE_CHARS:,} that are read")
    return read_encoding(subject) or read_name(subject)


def _refuse(name: str, **options: object) -> None:
    for option, given in options.items():
        if given is not None:
            raise ValueError(f"{option} does not apply to {name}")


def _operand(given: str | None, implied: Sequence[str]) -> str:
    if given is None and len(implied) == 1:
        return implied[0]
    if str(given).lower() not in ("a", "b", "c", "d"):
        raise ValueError("say which operand of the DPAS is meant: a, b, c or d" + f", not {given!r}" * bool(given))
    return str(given).lower()


def _of_copy(copy: Copy, dtype: DType | None, order: LaneOrder, lanes: int) -> LaneLayout:
    remarks = *check_block(copy.name, copy.block, copy.action), *surprises(copy.block, order, lanes)
    element = dtype and element_of(dtype)
    bits = element.bits if element else 8 * copy.block.elem_bytes
    return attrs.evolve(block_layout(copy.name, copy.block, order, lanes, bits), dtype=element, remarks=remarks)


def _of_product(named: Multiply, operand: str, order: LaneOrder, lanes: int) -> LaneLayout:
    if lanes not in {each.dpas_n for each in ARCHS.values()}:
        raise ValueError(f"a DPAS has a lane for each column, so 16, or 8 on dg2, and not {lanes}")
    dtypes = named.dtypes | {"c": named.dtypes["d" if operand == "d" else "c"]}
    product = Product(named.name, named.rows, lanes, {name: each.bits for name, each in dtypes.items()}, dtypes)
    return attrs.evolve(
        product.layout(operand.replace("d", "c"), order, lanes), name=f"{operand.upper()} of {named.name}"
    )
