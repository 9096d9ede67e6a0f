"""A thread's registers as a grid, one register to a row."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from xesim.hardware.dtypes import Array
from xesim.view.cells import Box, Cells
from xesim.view.folding import in_rows
from xesim.view.palette import NOTHING, Swatch


def register_cells(
    title: str,
    per_register: int,
    swatches: Sequence[Swatch],
    kinds: Array,
    label: Callable[[int], str],
    *,
    regions: Array,
    region_tag: Callable[[int], str] | None = None,
    keys: Array | None = None,
    packed: int = 1,
    boxes: Sequence[Box] = (),
) -> Cells:
    """The arrays and `label` go by register index, which is each cell's key unless `keys` are given."""
    index = in_rows(np.arange(kinds.size), per_register, -1)
    return Cells(
        title=title,
        swatches=[*swatches, NOTHING],
        kinds=in_rows(kinds, per_register, len(swatches)),
        label=lambda row, column: label(at) if (at := row * per_register + column) < kinds.size else "",
        tip="reg[{index}], element {column} of r{row}",
        pitch=per_register,
        keys=index if keys is None else in_rows(keys, per_register, -1),
        regions=in_rows(regions, per_register, -1),
        region_tag=region_tag,
        joined=index // packed,
        boxes=boxes,
        row_name="r{}".format,
    )
