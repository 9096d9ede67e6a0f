"""The lanes of a 2D load or store, and of a tile, from where their elements lie in registers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from xesim.hardware.arch import ARCHS
from xesim.hardware.block2d import Block2d
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import DType
from xesim.hardware.findings import Finding
from xesim.hardware.layouts import next_power_of_two
from xesim.hardware.rules import findings_on
from xesim.hardware.shape_checks import block_2d_breaches
from xesim.lanes.layout import LaneLayout, LaneOrder, deal, numbered
from xesim.tile.desc import TileDesc

_BYTE_BITS, _DWORD_BITS = 8, 32


def block_layout(name: str, block: Block2d, order: LaneOrder, lanes: int, bits: int) -> LaneLayout:
    """Elements of `bits` may be smaller than the message's. Several then lie side by side in each of those."""
    if bits > (message_bits := _BYTE_BITS * block.elem_bytes):
        raise ValueError(f"{name} moves elements of {message_bits} bits, which cannot hold one of {bits}")
    parts = message_bits // bits
    index = (block.register_index[..., None] * parts + np.arange(parts)).reshape(block.array_len, block.height, -1)
    matrix = numbered(block.height, block.array_len * block.width * parts)
    elements = np.stack(np.hsplit(matrix, block.array_len))
    if order is LaneOrder.registers:
        unit_bits = max(bits, _BYTE_BITS)
        table = deal(index, elements, lanes, unit_bits // bits)
    else:
        # A lane takes its share of a plain row in one piece. Each block starts a new value, not a new register.
        share = 1 if block.transpose else max(next_power_of_two(block.width) // lanes, 1)
        unit_bits = _DWORD_BITS if block.vnni else message_bits * share
        table = np.hstack([deal(index[0], each, lanes, unit_bits // bits) for each in elements])
    shape = block.height, matrix.shape[1]
    return LaneLayout(
        name=name, shape=shape, order=order, lanes=lanes, bits=bits, elements=table, unit_bits=unit_bits, block=block
    )


def surprises(block: Block2d, order: LaneOrder, lanes: int) -> Iterator[str]:
    """Where the layout is not what the specification, or sycl-tla, says it is."""
    row, noun = (block.height, "rows") if block.transpose else (block.width, "columns")
    if order is LaneOrder.builtin and (block.transpose or block.vnni) and row > lanes:
        yield (
            f"Intel's compiler gives a lane {noun} that are {lanes} apart, as shown. "
            f"SPV_INTEL_2d_block_io says that it gets neighbouring {noun}."
        )
    if order is LaneOrder.registers and block.array_len > 1 and block.register_elems > block.register_index.size:
        yield "The hardware pads each block to whole registers, as shown. sycl-tla's traits leave the padding out."


def check_block(name: str, block: Block2d, action: str) -> tuple[str, ...]:
    """Refuses a message that no GPU takes, and gives a remark if only some do."""
    if not block.can_be_encoded:
        raise ValueError(f"no GPU has {name}: a message cannot state such a shape")
    gpus = [each for each in ARCHS.values() if each.has_block_2d]
    errors: dict[str, Finding] = {}
    for gpu in gpus:
        for finding in findings_on(gpu, list(block_2d_breaches(block, action, MemSpace.global_, gpu))):
            if finding.severity == "error":
                errors.setdefault(gpu.name, finding)
    if not errors:
        return ()
    *_, last = errors.values()
    if len(errors) == len(gpus):
        raise ValueError(f"no GPU has {name}: {last.message} [{last.rule}]")
    return (f"This {action} is an error on {', '.join(errors)}: {last.message} [{last.rule}].",)


def tile_layout(desc: TileDesc, dtype: DType, lanes: int) -> LaneLayout:
    shape, bits = (desc.tile_size_y, desc.tile_size_x), _BYTE_BITS * dtype.itemsize
    table = deal(desc.register_index(dtype.itemsize), numbered(*shape), lanes, 1)
    return LaneLayout(
        name=str(desc),
        shape=shape,
        order=LaneOrder.registers,
        lanes=lanes,
        bits=bits,
        dtype=dtype,
        elements=table,
        unit_bits=bits,
    )
