"""A grid of elements: labelled where there is room, and aggregated where there is not."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import next_power_of_two
from xesim.view.numbers import pack
from xesim.view.palette import RED, Swatch
from xesim.view.panels import Panel, escape, fill, legend, note, rectangle, stack, stroke, tag, titled, words

Zoom: TypeAlias = slice | tuple[slice, slice] | None

_CHAR_PX, _ROW_PX, _HEAD_PX = 6, 16, 18
_MOST_LABELLED = 136, 72
"""Rows and columns."""
_MOST_CELLS = 128, 192
_MOST_GLYPHS = 32, 96
_SMALL_CELLS_PX = 512, 768
_TEXT_ROWS, _TEXT_CHARS = 40, 200
_MOST_TAGS = 64


class Box(NamedTuple):
    """An outline around some elements."""

    top: int
    left: int
    height: int
    width: int
    style: str = "bold"


@attrs.frozen(kw_only=True, eq=False)
class Cells:
    """A matrix to draw. Its arrays have one shape, and rows and columns count from its own corner."""

    title: str
    swatches: Sequence[Swatch]
    kinds: Array
    """Each element's swatch."""
    label: Callable[[int, int], str] | None = None
    tip: str = "{name}[{row}, {column}]"
    """What pointing says. It may also use `{index}`, `{label}` and the names of `fields`."""
    name: str = ""
    fields: Mapping[str, Array] = attrs.Factory(dict)
    keys: Array | None = None
    """Cells of one picture that have the same key are partners. A negative key has none."""
    regions: Array | None = None
    """A line is drawn wherever these differ."""
    region_tag: Callable[[int], str] | None = None
    tags_unlabelled_only: bool = False
    has_legend: bool = True
    joined: Array | None = None
    """Neighbours that are equal here have no mesh between them."""
    boxes: Sequence[Box] = ()
    origin: tuple[int, int] = (0, 0)
    """The numbers of the first row and column."""
    row_name: Callable[[int], str] = str
    pitch: int = 0
    """What a row adds to `{index}`."""
    axes: tuple[int, ...] = ()
    """If rows run over several axes, the sizes of all but the first."""

    def panel(self, zoom: Zoom = None) -> Panel:
        rows, columns = window(zoom, self.kinds.shape, self.origin)
        if not (rows and columns):
            return titled(self.title, note("It has no elements."))
        view = _View(self, rows, columns, _MOST_CELLS)
        shown = [self.swatches[kind] for kind in np.unique(view.kinds) if self.has_legend]
        text = view.labelled_text() if view.labels else _View(self, rows, columns, _MOST_GLYPHS).glyph_text()
        grid = attrs.evolve(view.drawn(), text=text)
        return titled(self.title, stack(grid, legend(shown, with_glyphs=True), view.scale_note(), gap=4))


def window(zoom: Zoom, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)) -> tuple[range, range]:
    """The rows and columns that `zoom` picks, by the numbers on the axes."""
    parts: tuple[slice, ...] = zoom if isinstance(zoom, tuple) else (slice(None) if zoom is None else zoom, slice(None))
    if len(parts) != 2 or not all(isinstance(part, slice) and part.step in (None, 1) for part in parts):
        raise TypeError(
            f"zoom takes slices of rows and columns with no step, such as np.s_[0:32, 64:128], not {zoom!r}"
        )
    if any(origin):
        parts = tuple(
            slice(*(None if end is None else max(end - first, 0) for end in (part.start, part.stop)))
            for part, first in zip(parts, origin, strict=True)
        )
    rows, columns = (range(size)[part] for size, part in zip(shape, parts, strict=True))
    if zoom is not None and not (rows and columns):
        raise ValueError(f"this zoom picks nothing from {shape[0]} rows and {shape[1]} columns")
    return rows, columns


class _View:
    """A window on some cells, with as many elements to a cell as it takes to stay within `most`."""

    def __init__(self, cells: Cells, rows: range, columns: range, most: tuple[int, int]) -> None:
        self.cells, self.extent = cells, (rows, columns)
        steps = (next_power_of_two(math.ceil(len(each) / limit)) for each, limit in zip(self.extent, most, strict=True))
        self.has_room = len(rows) <= _MOST_LABELLED[0] and len(columns) <= _MOST_LABELLED[1] and most is _MOST_CELLS
        self.rows, self.columns = self.extent if self.has_room else (each[:: next(steps)] for each in self.extent)
        self.kinds = self._worst_kinds()

    def sample(self, array: Array) -> Array:
        return array[tuple(slice(each.start, each.stop, each.step) for each in (self.rows, self.columns))]

    def _worst_kinds(self) -> Array:
        kinds = self.sample(self.cells.kinds)
        if self.rows.step == self.columns.step == 1:
            return kinds
        by_rank = np.argsort([swatch.rank for swatch in self.cells.swatches], kind="stable")
        ranks = np.array([swatch.rank for swatch in self.cells.swatches])
        worst = np.argsort(by_rank).astype(np.uint8)[
            self.cells.kinds[tuple(slice(r.start, r.stop) for r in self.extent)]
        ]
        for axis, each in ((1, self.columns), (0, self.rows)):
            worst = np.maximum.reduceat(worst, np.arange(len(each)) * each.step, axis)
        return np.where(ranks[by_rank[worst]] > ranks[kinds], by_rank[worst], kinds)

    @functools.cached_property
    def labels(self) -> list[list[str]]:
        label = self.cells.label
        return [[label(row, column) for column in self.columns] for row in self.rows] if label and self.has_room else []

    @functools.cached_property
    def chars(self) -> int:
        return max(2, max((len(label) for row in self.labels for label in row), default=0)) + 1

    @functools.cached_property
    def cell_px(self) -> tuple[int, int]:
        """Width and height."""
        if self.labels:
            return self.chars * _CHAR_PX, _ROW_PX
        height, width = (min(_ROW_PX, px // size) for px, size in zip(_SMALL_CELLS_PX, self.kinds.shape, strict=True))
        return (
            (min(width, height),) * 2 if self.rows.step == self.columns.step and len(self.rows) > 8 else (width, height)
        )

    def _row_names(self) -> list[str]:
        return [self.cells.row_name(row + self.cells.origin[0]) for row in self.rows]

    def drawn(self) -> Panel:
        cells, (dx, dy), (height, width) = self.cells, self.cell_px, self.kinds.shape
        parts = [fill(path, cells.swatches[kind]) for kind, path in _areas(self.kinds, dx, dy).items()]
        if min(dx, dy) >= 8:
            joined = (
                np.arange(height * width).reshape(height, width) if cells.joined is None else self.sample(cells.joined)
            )
            parts.append(stroke(_borders(joined, dx, dy), "mesh"))
        parts.append(stroke(rectangle(0, 0, width * dx, height * dy), "line faint"))
        if cells.regions is not None:
            parts.append(stroke(_borders(self.sample(cells.regions), dx, dy), "line" if min(dx, dy) >= 8 else "hatch"))
        parts += map(self._box, cells.boxes)
        for row, labels in enumerate(self.labels):
            # One stretched line of a fixed-width font is a tenth of the size of a text element for each cell.
            line = escape("".join(label.rjust(self.chars) for label in labels))
            parts.append(f'<text class="cell" x="-2" y="{row * dy + 11.5}" textLength="{width * dx}">{line}</text>')
        left = max(map(len, self._row_names())) * _CHAR_PX + 14
        style = "labelled" * bool(self.labels)
        grid = (
            f"<g class='{style}' data-cells='{self._for_pointing()}'>{''.join(parts)}</g>{self._axes()}{self._tags()}"
        )
        return Panel(left + width * dx + 8, _HEAD_PX + height * dy + 2, Panel(0, 0, grid).at(left, _HEAD_PX))

    def _box(self, box: Box) -> str:
        spans = []
        for shown, start, size, px in (
            (self.columns, box.left, box.width, self.cell_px[0]),
            (self.rows, box.top, box.height, self.cell_px[1]),
        ):
            first, last = max(start, shown.start), min(start + size, shown.stop) - 1
            if first > last:
                return ""
            first, last = (first - shown.start) // shown.step, (last - shown.start) // shown.step
            spans.append((first * px, (last - first + 1) * px))
        (x, width), (y, height) = spans
        # Where the window cuts the box, the box has no side.
        sides = (
            (box.top >= self.rows.start, f"M{x} {y}h{width}"),
            (box.top + box.height <= self.rows.stop, f"M{x} {y + height}h{width}"),
            (box.left >= self.columns.start, f"M{x} {y}v{height}"),
            (box.left + box.width <= self.columns.stop, f"M{x + width} {y}v{height}"),
        )
        return stroke("".join(side for is_shown, side in sides if is_shown), box.style)

    def _axes(self) -> str:
        dx, dy = self.cell_px
        numbers = [str(column + self.cells.origin[1]) for column in self.columns]
        across = next_power_of_two(math.ceil((max(map(len, numbers)) + (1 if self.labels else 2)) * _CHAR_PX / dx))
        down = 1 if dy >= 12 else next_power_of_two(math.ceil(24 / dy))
        x, style = (dx - 2, "cell faint end") if self.labels else (0, "cell faint")
        top = (words(at * dx + x, -8, number, style) for at, number in list(enumerate(numbers))[::across])
        names = list(enumerate(self._row_names()))[::down]
        return "".join([*top, *(words(-11, at * dy + dy / 2 + 3.5, name, "cell faint end") for at, name in names)])

    def _tags(self) -> str:
        if (
            self.cells.regions is None
            or self.cells.region_tag is None
            or (self.labels and self.cells.tags_unlabelled_only)
        ):
            return ""
        regions, firsts = np.unique(self.sample(self.cells.regions), return_index=True)
        rows, columns = np.divmod(firsts[regions >= 0], len(self.columns))
        if len(rows) > _MOST_TAGS:
            return ""
        placed: list[tuple[int, int, str]] = []
        for region, row, column in zip(regions[regions >= 0].tolist(), rows.tolist(), columns.tolist(), strict=True):
            x, y, text = column * self.cell_px[0], row * self.cell_px[1], self.cells.region_tag(region)
            if all(abs(x - other[0]) > 6 * len(text) + 6 or abs(y - other[1]) > 11 for other in placed):
                placed.append((x, y, text))
        inset = 0 if self.labels else 1  # on the corner, where it hides no label, or else inside
        return "".join(tag(x + 2.75 * len(text) + 5 * inset, y - 1 + 8.5 * inset, text) for x, y, text in placed)

    def _for_pointing(self) -> str:
        """What picture.js needs to name a cell and to find its partners."""
        cells = self.cells
        is_exact = self.rows.step == self.columns.step == 1
        facts = {
            "px": self.cell_px,
            "shape": self.kinds.shape,
            "first": (self.rows.start + cells.origin[0], self.columns.start + cells.origin[1]),
            "stop": (self.rows.stop + cells.origin[0], self.columns.stop + cells.origin[1]),
            "step": (self.rows.step, self.columns.step),
            "pitch": cells.pitch,
            "axes": cells.axes,
            "tip": cells.tip,
            "name": cells.name,
            "keys": pack(self.sample(cells.keys)) if cells.keys is not None and is_exact else [],
            "fields": {name: pack(self.sample(array)) for name, array in cells.fields.items()},
        }
        return escape(json.dumps(facts, separators=(",", ":"))).replace("&quot;", '"')

    def scale_note(self) -> Panel | None:
        if self.rows.step == self.columns.step == 1:
            return None
        faults = ", and shows a fault if any has one" * any(each.colour == RED for each in self.cells.swatches)
        text = f"A cell is {self.rows.step} x {self.columns.step} elements{faults}."
        return attrs.evolve(note(f"{text}\nzoom=np.s_[rows, columns] looks closer."), text="")

    def labelled_text(self) -> str:
        marks = [swatch.glyph if swatch.meaning else " " for swatch in self.cells.swatches]
        numbers = [str(column + self.cells.origin[1]) for column in self.columns]
        chars = max(self.chars - 1, *map(len, numbers))
        gap = " " * any(marks[kind] != " " for kind in np.unique(self.kinds))
        width = min(len(numbers), _TEXT_CHARS // (chars + 1 + len(gap)))
        lines = ["".join(f"{gap}{number:>{chars}} " for number in numbers[:width])]
        for labels, kinds in zip(self.labels[:_TEXT_ROWS], self.kinds.tolist(), strict=False):
            pairs = zip(labels[:width], kinds, strict=False)
            lines.append("".join(f"{gap}{label:>{chars}}{marks[kind]}" for label, kind in pairs))
        is_cut = width < len(numbers) or len(self.rows) > _TEXT_ROWS
        cut = f"\n(the first {len(lines) - 1} rows and {width} columns, of {len(self.rows)} and {len(numbers)})"
        return self._with_row_names(lines) + cut * is_cut

    def glyph_text(self) -> str:
        glyphs = np.array([swatch.glyph for swatch in self.cells.swatches])[self.kinds]
        if self.cells.regions is not None:  # what colour tells apart, a digit does here
            digits = np.array(list("0123456789abcdefghijklmnopqrstuv"))[self.sample(self.cells.regions) % 32]
            glyphs = np.where(glyphs == "#", digits, glyphs)
        head = "".join(f"{column + self.cells.origin[1]:<16}" for column in self.columns[::16])
        scale = f"\n(a character stands for {self.rows.step} x {self.columns.step} elements)"
        return self._with_row_names([head, *map("".join, glyphs.tolist())]) + scale * (
            self.rows.step * self.columns.step > 1
        )

    def _with_row_names(self, lines: list[str]) -> str:
        names = ["", *self._row_names()]
        chars = max(map(len, names))
        return "\n".join(f"{name:>{chars}} | {line}".rstrip() for name, line in zip(names, lines, strict=False))


def _runs(array: Array) -> list[tuple[int, int, int, int]]:
    """The (row, first column, length, value) of each run of equal values in a row."""
    is_start = np.ones(array.shape, bool)
    is_start[:, 1:] = array[:, 1:] != array[:, :-1]
    rows, columns = np.nonzero(is_start)
    lengths = np.diff(np.flatnonzero(is_start), append=array.size)
    return list(zip(rows.tolist(), columns.tolist(), lengths.tolist(), array[is_start].tolist(), strict=True))


def _areas(kinds: Array, dx: int, dy: int) -> dict[int, str]:
    """One path for each kind. Rows that repeat are drawn once."""
    tops = [0, *(np.flatnonzero((kinds[1:] != kinds[:-1]).any(axis=1)) + 1).tolist(), len(kinds)]
    paths: dict[int, list[str]] = {}
    for band, column, length, kind in _runs(kinds[tops[:-1]]):
        top, bottom = tops[band : band + 2]
        paths.setdefault(kind, []).append(rectangle(column * dx, top * dy, length * dx, (bottom - top) * dy))
    return {kind: "".join(each) for kind, each in paths.items()}


def _borders(regions: Array, dx: int, dy: int) -> str:
    across, down = _runs(regions[1:] != regions[:-1]), _runs((regions[:, 1:] != regions[:, :-1]).T)
    return "".join(
        [f"M{start * dx} {(row + 1) * dy}h{length * dx}" for row, start, length, differs in across if differs]
        + [f"M{(column + 1) * dx} {start * dy}v{length * dy}" for column, start, length, differs in down if differs]
    )
