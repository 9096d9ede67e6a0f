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
        details = _details(comparison, kinds, boxes[0], folding)
    whole = Cells(title="Where they differ", swatches=_SWATCHES, kinds=kinds, boxes=boxes, **folding.naming("element "))
    return Picture(comparison.headline, prose("\n".join(comparison.explanation)), whole.panel(zoom), beside(*details))


def _details(comparison: Comparison, kinds: Array, box: Box, folding: Folding) -> list[Panel]:
    near = np.s_[box.top : box.top + box.height, box.left : box.left + box.width]
    kinds = kinds[near]
    pairs = zip(
        *(folding.matrix(each)[near].ravel().tolist() for each in (comparison.expected, comparison.actual)), strict=True
    )
    labels = np.array([_told_apart(*pair) for pair in pairs]).reshape(*kinds.shape, 2)
    labels[kinds == _BEYOND] = ""
    return [
        Cells(
            title=f"{name}, around the first difference",
            swatches=_SWATCHES,
            kinds=kinds,
            label=labels[..., side].item,
            keys=np.arange(kinds.size).reshape(kinds.shape),
            origin=(box.top, box.left),
            has_legend=False,
            **folding.naming(name, " = {label}"),
        ).panel()
        for side, name in enumerate(("expected", "actual"))
    ]


def _told_apart(expected: float, actual: float) -> list[str]:
    """Four digits, or as many more as it takes for unequal numbers to look it."""
    for digits in range(4, 18):
        labels = [str(each) if isinstance(each, int) else f"{each:.{digits}g}" for each in (expected, actual)]
        if expected == actual or labels[0] != labels[1]:
            break
    return labels
