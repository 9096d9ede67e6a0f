"""Where two arrays differ, with both arrays' values around the first difference."""

from __future__ import annotations

import numpy as np

from xesim.analysis.compare import Comparison
from xesim.hardware.drawing import draw
from xesim.hardware.dtypes import Array
from xesim.view.cells import Box, Cells, Zoom, window
from xesim.view.folding import Folding
from xesim.view.palette import GREY, NOTHING, SKY, Swatch, guilty
from xesim.view.panels import Panel, beside, prose
from xesim.view.picture import Picture

_EQUAL, _ROUNDED, _IGNORED, _DIFFERS, _BEYOND = range(5)
_SWATCHES = [
    Swatch("equal", opacity=0.08),
    Swatch("within the tolerance", SKY, 0.35, glyph="~", rank=1),
    Swatch("undefined, so not compared", GREY, 0.25, "dots", "?", rank=2),
    guilty("differs"),
    NOTHING,
]
_DETAIL = 6, 8
"""Rows and columns."""


@draw.register(Comparison)
def _comparison(comparison: Comparison, *, zoom: Zoom = None) -> Picture:
    folding = Folding(comparison.differs.shape)
    flat = np.zeros(comparison.differs.shape, np.uint8)
    for kind, mask in ((_ROUNDED, comparison.rounded), (_IGNORED, comparison.ignored), (_DIFFERS, comparison.differs)):
        flat[mask] = kind
    kinds, zoom = folding.matrix(flat, _BEYOND), folding.zoom(zoom)
    rows, columns = window(zoom, kinds.shape)
    is_wrong = kinds[rows.start : rows.stop, columns.start : columns.stop] == _DIFFERS
    boxes, details = [], []
    if is_wrong.any():
        row, column = divmod(int(is_wrong.argmax()), len(columns))
        boxes = [Box(max(rows[row] - 1, 0), max(columns[column] - 2, 0), *_DETAIL)]
        for name in ("expected", "actual"):
            details.append(_values(name, folding.matrix(getattr(comparison, name)), kinds, boxes[0], folding))
    whole = Cells(title="Where they differ", swatches=_SWATCHES, kinds=kinds, boxes=boxes, **folding.naming("element "))
    return Picture(comparison.headline, prose("\n".join(comparison.explanation)), whole.panel(zoom), beside(*details))


def _values(name: str, values: Array, kinds: Array, box: Box, folding: Folding) -> Panel:
    near = np.s_[box.top : box.top + box.height, box.left : box.left + box.width]
    values, kinds = values[near], kinds[near]
    return Cells(
        title=f"{name}, around the first difference",
        swatches=_SWATCHES,
        kinds=kinds,
        label=lambda *at: "" if kinds[at] == _BEYOND else str(values[at]),
        keys=np.arange(kinds.size).reshape(kinds.shape),
        origin=(box.top, box.left),
        has_legend=False,
        **folding.naming(name, " = {label}"),
    ).panel()
