"""Triton's DPAS attribute: reading it, and spreading one DPAS over clusters, warps and a whole tensor."""

from __future__ import annotations

import math
import re

import attrs
import numpy as np

from xesim.hardware.arch import ARCHS, DPAS_ROWS
from xesim.hardware.dpas import STAGES
from xesim.hardware.layouts import is_power_of_two
from xesim.lanes.layout import PADDING, LaneLayout, LaneOrder
from xesim.lanes.operands import Product
from xesim.limits import MAX_LANE_VALUES

_ATTRIBUTE = re.compile(r"\bdpas\s*<\s*\{([^{}]*)\}", re.IGNORECASE)
_FIELD = re.compile(r"\b(\w+)\s*=\s*(\[[^\[\]]*\]|\w+)")
_OPERAND = re.compile(r"\bopIdx\s*=\s*([01])\b")
_TENSOR = re.compile(r"\btensor\s*<\s*((?:\d{1,9}x)+)")
_CHOICES = {
    "repeatCount": (1, 2, 4, DPAS_ROWS),
    "systolicDepth": (STAGES,),
    "executionSize": tuple(sorted({each.dpas_n for each in ARCHS.values()})),
    "opsPerChan": (1, 2, 4),
    "threadsPerWarp": (16, 32),
}
_SIZE_REMARK = "The size of an element is the one that DPAS takes, whatever type the tensor has."
_TRITONS_COLUMNS = 16
"""Triton gives a lane 16 bits of A at a time, as the builtins for this many columns do."""


@attrs.frozen
class Encoding:
    """What the text says. `operands` and `shapes` are those of any `dot_op` and `tensor` around the attribute."""

    product: Product
    lanes: int
    warps: tuple[int, int]
    cluster: tuple[int, int]
    operands: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    def layout(self, operand: str, order: LaneOrder, shape: tuple[int, ...] | None) -> LaneLayout:
        """With no shape, the tensor is as large as the warps cover at once."""
        product = attrs.evolve(self.product, columns=_TRITONS_COLUMNS) if operand == "a" else self.product
        one = product.layout(operand, order, self.lanes)
        if (one.elements == PADDING).any():
            raise ValueError(f"with repeatCount = {product.rows}, {operand.upper()} does not fill {self.lanes} lanes")
        # A has no N and B no M, so warps that differ only there hold the same elements.
        is_split = np.array([operand != "b", operand != "a"])
        cluster = np.where(is_split, self.cluster, 1)
        of_warp = cluster * one.shape
        of_group = of_warp * np.where(is_split, self.warps, 1)
        rows, columns = whole = self._shape(shape) or tuple(of_group.tolist())
        repeats = np.maximum(np.array(whole) // of_group, 1)
        count = math.prod((*self.warps, *cluster.tolist(), *repeats.tolist(), one.elements.size))
        if count > MAX_LANE_VALUES:
            raise ValueError(f"the lanes would hold {count:,} values, and the limit is {MAX_LANE_VALUES:,}")

        # Each array ends in (row, column), and has its place among (warp, lane, repeat, place in the cluster, value).
        warps = _grid(self.warps)[:, None, None, None, None] * of_warp * is_split
        repeated = _grid(repeats, rows_first=operand == "b")[:, None, None] * of_group  # along K first
        clustered = _grid(cluster)[:, None] * one.shape
        within = np.stack(np.divmod(one.elements, one.shape[1]), -1)[:, None, None]
        places = (warps + repeated + clustered + within) % whole
        elements = (places[..., 0] * columns + places[..., 1]).reshape(math.prod(self.warps) * self.lanes, -1)
        return attrs.evolve(one, shape=(rows, columns), elements=elements, remarks=(_SIZE_REMARK,), instruction=one)

    def _shape(self, given: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if given is None and len(self.shapes) > 1:
            raise ValueError("the text has tensors of several shapes; paste one, or give the shape")
        shape = next(iter(self.shapes), None) if given is None else tuple(given)
        if shape is not None and not (len(shape) == 2 and all(map(_is_size, shape))):
            raise ValueError(f"the tensor's shape must be two powers of two up to {MAX_LANE_VALUES:,}, not {shape}")
        return shape


def _is_size(number: int) -> bool:
    return is_power_of_two(number) and number <= MAX_LANE_VALUES


def _grid(sizes: tuple[int, int] | np.ndarray, *, rows_first: bool = False) -> np.ndarray:
    """Every (row, column), with the column running fastest unless `rows_first`."""
    return np.indices(tuple(sizes)).reshape(2, -1, order="F" if rows_first else "C").T


def read_encoding(text: str) -> Encoding | None:
    found = list({"".join(each.split()): each for each in _ATTRIBUTE.findall(text)}.values())
    if not found:
        return None
    if len(found) > 1:
        raise ValueError(f"the text has {len(found)} different DPAS attributes; paste one")
    fields = {name.lower().replace("channel", "chan"): value for name, value in _FIELD.findall(found[0])}
    rows, _, columns, per_dword, lanes = (_choice(fields, name) for name in _CHOICES)
    warps, cluster = _pair(fields, "warpsPerCTA"), _pair({"repcluster": "[1, 1]"} | fields, "repCluster")
    name = f"Triton's DPAS layout with warpsPerCTA = {list(warps)}, repCluster = {list(cluster)}"
    product = Product(name, rows, columns, {"a": 32 // per_dword, "b": 32 // per_dword, "c": 32})
    operands = tuple(sorted({"ab"[int(each)] for each in _OPERAND.findall(text)}))
    shapes = tuple({tuple(map(int, each.rstrip("x").split("x"))) for each in _TENSOR.findall(text)})
    return Encoding(product, lanes, warps, cluster, operands, shapes)


def _field(fields: dict[str, str], name: str) -> str:
    if name.lower() not in fields:
        raise ValueError(f"the DPAS attribute has no {name}")
    return fields[name.lower()]


def _choice(fields: dict[str, str], name: str) -> int:
    legal = list(map(str, _CHOICES[name]))
    if (given := _field(fields, name)) not in legal:
        raise ValueError(f"{name} must be {' or '.join(legal)}, not {given[:20]}")
    return int(given)


def _pair(fields: dict[str, str], name: str) -> tuple[int, int]:
    match = re.fullmatch(r"\[\s*(\d{1,4})\s*,\s*(\d{1,4})\s*\]", given := _field(fields, name))
    if not (match and all(is_power_of_two(int(each)) for each in match.groups())):
        advice = "; of a batched layout, leave out the first" * (given.count(",") == 2)
        raise ValueError(f"{name} must be two powers of two, not {given[:40]}{advice}")
    return int(match[1]), int(match[2])
