"""The parts that pictures are laid out from. Each is made once as SVG and once as text."""

from __future__ import annotations

import html
import json
import re
import textwrap
from collections.abc import Iterable, Sequence

import attrs

from xesim.view.palette import Swatch

CHAR_PX = 7.3
"""The advance of the 12 px code font. Prose is narrower on average."""
LINE_PX = 17
PAGE_PX = 1040
"""What a notebook shows without scrolling."""
_PROSE_CHARS, _PROSE_PX = 110, 710
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@attrs.frozen
class Panel:
    """A rectangle of a picture, drawn from its own top left corner."""

    width: float
    height: float
    svg: str
    text: str = ""

    def at(self, x: float, y: float) -> str:
        return f'<g transform="translate({x:g} {y:g})">{self.svg}</g>'


def printable(text: str) -> str:
    """Control characters are illegal in XML, and are commands to a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.expandtabs(4))


def escape(text: str) -> str:
    return html.escape(printable(text))


def words(x: float, y: float, text: str, style: str = "") -> str:
    """Text on the baseline `y`. All text reaches a picture through here or through `escape`."""
    return f'<text x="{x:g}" y="{y:g}" class="{style}">{escape(text)}</text>'


def rectangle(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z"


def stroke(path: str, style: str = "line") -> str:
    return f'<path class="{style}" d="{path}"/>' if path else ""


def fill(path: str, swatch: Swatch) -> str:
    meaning = f' data-meaning="{escape(swatch.meaning)}"' if swatch.meaning else ""
    colour = f'<path fill="{swatch.colour}" fill-opacity="{swatch.opacity}"{meaning} d="{path}"/>'
    return colour + (f'<path fill="url(#{swatch.pattern})" d="{path}"/>' if swatch.pattern else "")


def tag(x: float, y: float, text: str) -> str:
    """A small label on a plate, centred on a point."""
    width = 5.5 * len(text) + 6
    plate = f'<rect class="paper rim" x="{x - width / 2:g}" y="{y - 5.5:g}" width="{width:g}" height="11" rx="5.5"/>'
    return plate + words(x, y + 3.2, text, "tag")


def prose(text: str, style: str = "", chars: int = _PROSE_CHARS) -> Panel:
    """`chars` is for the text form. The drawn one is also held to what a narrow page shows."""
    scale = 1.25 if "title" in style else 1.05 if "strong" in style else 1 if "code" in style else 0.92
    lines, printed = (
        [line for part in text.splitlines() for line in textwrap.wrap(part, most, break_on_hyphens=False)]
        for most in (min(chars, int(_PROSE_PX / CHAR_PX / scale)), chars)
    )
    line_px = LINE_PX * max(scale, 1)
    svg = "".join(words(0, 13 + line_px * row, line, style) for row, line in enumerate(lines))
    return Panel(max(map(len, lines), default=0) * CHAR_PX * scale, line_px * len(lines), svg, "\n".join(printed))


def note(text: str) -> Panel:
    return prose(text, "faint")


def link(text: str, target: object) -> Panel:
    """Words that picture.js makes a link to the explorer. A still image hides them, and the text form has none."""
    drawn = prose(text)
    return Panel(drawn.width, drawn.height, f'<g data-finding="{escape(json.dumps(target))}">{drawn.svg}</g>')


def with_tip(panel: Panel, tip: str) -> Panel:
    """A browser shows the tip to whoever points at the panel."""
    title = "\n".join(map(escape, tip.splitlines()))
    return attrs.evolve(panel, svg=f"<g><title>{title}</title>{panel.svg}</g>")


def stack(*panels: Panel | None, gap: float = 12) -> Panel:
    """One under another."""
    shown = [panel for panel in panels if panel and panel.height]
    parts, y = [], 0.0
    for panel in shown:
        parts.append(panel.at(0, y))
        y += panel.height + gap
    text = ("\n\n" if gap >= 12 else "\n").join(panel.text for panel in shown if panel.text)
    return Panel(max((panel.width for panel in shown), default=0), max(y - gap, 0), "".join(parts), text)


def beside(*panels: Panel | None, gap: float = 28, most_px: float = PAGE_PX) -> Panel:
    """Side by side, and on to a new row where the page is too narrow. As text they follow each other."""
    rows: list[Panel] = []
    for panel in filter(None, panels):
        if rows and (last := rows[-1]).width + gap + panel.width <= most_px:
            svg = last.svg + panel.at(last.width + gap, 0)
            text = "\n\n".join(filter(None, (last.text, panel.text)))
            rows[-1] = Panel(last.width + gap + panel.width, max(last.height, panel.height), svg, text)
        else:
            rows.append(panel)
    return stack(*rows)


def titled(title: str, *panels: Panel | None) -> Panel:
    return stack(prose(title, "strong"), *panels, gap=3)


def legend(swatches: Iterable[Swatch], *, with_glyphs: bool = False) -> Panel:
    named = {swatch.meaning: swatch for swatch in swatches if swatch.meaning}
    box = rectangle(0, 2, 18, 12)
    entries = [
        Panel(24 + prose(meaning).width, LINE_PX, fill(box, swatch) + stroke(box, "mesh") + words(24, 12.5, meaning))
        for meaning, swatch in named.items()
    ]
    text = "   ".join(f"{swatch.glyph} {meaning}" for meaning, swatch in named.items()) if with_glyphs else ""
    return attrs.evolve(beside(*entries, gap=14, most_px=_PROSE_PX), text=text)


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    *,
    left: Sequence[int] = (),
    shades: Sequence[tuple[Swatch, float] | None] = (),
) -> Panel:
    """Columns are aligned right, except those in `left`. A shade is a bar behind a row, and the part that it covers."""
    body = [[printable(f"{each:,}" if isinstance(each, int) else str(each)) for each in row] for row in rows]
    body = [list(header), *body] if header else body
    widths = [max(map(len, column)) for column in zip(*body, strict=True)]
    lines = [
        "  ".join(each.ljust(widths[at]) if at in left else each.rjust(widths[at]) for at, each in enumerate(row))
        for row in body
    ]
    width, first = max(map(len, lines), default=0) * CHAR_PX + 8, int(bool(header))
    parts = [
        fill(rectangle(0, LINE_PX * row + 1, round(width * shade[1], 1), LINE_PX - 1), shade[0])
        for row, shade in enumerate(shades, first)
        if shade
    ]
    for row, line in enumerate(lines):
        parts.append(words(4, LINE_PX * row + 13, line.rstrip(), "code faint" if row < first else "code"))
    return Panel(width, LINE_PX * len(lines), "".join(parts), "\n".join(line.rstrip() for line in lines))
