"""A thread's registers as a grid, one register to a row."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import round_up
from xesim.view.cells import Box, Cells
from xesim.view.palette import NOTHING, Swatch


def in_rows(flat: Array, per_row: int, filler: int) -> Array:
    """A vector cut into rows. The last is filled up."""
    width = min(per_row, max(flat.size, 1))
    rows = np.full(round_up(flat.size, width), filler, flat.dtype)
    rows[: flat.size] = flat
    return rows.reshape(-1, width)


def register_cells(
    title: str,
    per_register: int,
    swatches: Sequence[Swatch],
    kinds: Array,
    label: Callable[[int], str],
    *,
    regions: Array,
    region_tag: Callable[[int], str] | None = None,
    packed: int = 1,
    boxes: Sequence[Box] = (),
) -> Cells:
    """The arrays and `label` go by register index, which is also each cell's key."""
    index = in_rows(np.arange(kinds.size), per_register, -1)
    return Cells(
        title=title,
        swatches=[*swatches, NOTHING],
        kinds=in_rows(kinds, per_register, len(swatches)),
        label=lambda row, column: label(at) if (at := row * per_register + column) < kinds.size else "",
        tip="reg[{index}], element {column} of r{row}",
        keys=index,
        regions=in_rows(regions, per_register, -1),
        region_tag=region_tag,
        joined=index // packed,
        boxes=boxes,
        row_name="r{}".format,
    )
