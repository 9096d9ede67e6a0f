"""The lanes of the operands of one DPAS."""

from __future__ import annotations

import attrs

from xesim.hardware.dpas import depth_for
from xesim.hardware.dtypes import DType
from xesim.hardware.layouts import block_index
from xesim.lanes.layout import LaneLayout, LaneOrder, deal, numbered

_BYTE_BITS, _DWORD_BITS = 8, 32


@attrs.frozen
class Product:
    """One DPAS."""

    name: str
    rows: int
    columns: int
    bits: dict[str, int]
    """Of an element of "a", "b" and "c"."""
    dtypes: dict[str, DType] = attrs.Factory(dict)

    def layout(self, operand: str, order: LaneOrder, lanes: int) -> LaneLayout:
        bits, depth = self.bits[operand], depth_for(self.bits["a"], self.bits["b"])
        shape = {"a": (self.rows, depth), "b": (depth, self.columns), "c": (self.rows, self.columns)}[operand]
        if order is LaneOrder.registers:
            unit_bits = max(bits, _BYTE_BITS)
        else:  # a builtin's argument has a share of each row of A, and whole dwords of B
            unit_bits = {"a": max(bits, depth * bits // self.columns), "b": _DWORD_BITS, "c": bits}[operand]
        index = block_index(*shape, packed=_DWORD_BITS // bits if operand == "b" else 1)
        return LaneLayout(
            name=f"{operand.upper()} of {self.name}",
            shape=shape,
            operand=operand,
            order=order,
            lanes=lanes,
            bits=bits,
            dtype=self.dtypes.get(operand),
            elements=deal(index, numbered(*shape), lanes, unit_bits // bits),
            unit_bits=unit_bits,
        )
