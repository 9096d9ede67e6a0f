"""Lines of a user's source, with some marked."""

from __future__ import annotations

import linecache
import textwrap
from collections.abc import Mapping

from xesim.hardware.findings import Party
from xesim.view.palette import YELLOW, Swatch
from xesim.view.panels import Panel, note, stack, table

_CONTEXT_LINES = 2
_MOST_CHARS = 96
_MOST_ROW_CHARS = 132
"""Of a line and its remark. If they have more, the remark goes beneath."""
_MARKED = Swatch(colour=YELLOW, opacity=0.35)


def file_name(file: str) -> str:
    """As a finding names it."""
    return Party(file, 1).place.removesuffix(":1")


def shortened(text: str, chars: int = _MOST_CHARS) -> str:
    return text if len(text) <= chars else text[: chars - 3] + "..."


def excerpt(file: str, remarks: Mapping[int, str]) -> Panel:
    """The lines that have remarks, and a few around them."""
    near = {line + step for line in remarks for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    numbers = [line for line in sorted(near) if line in remarks or linecache.getline(file, line).strip()]
    texts = textwrap.dedent("\n".join(linecache.getline(file, line).rstrip() for line in numbers)).split("\n")
    rows, shades = list[tuple[str, ...]](), list[tuple[Swatch, float] | None]()
    widest = max((len(shortened(each)) for each in texts), default=0)
    is_beside = widest + max(map(len, remarks.values()), default=0) <= _MOST_ROW_CHARS
    for line, text in zip(numbers, texts, strict=True):
        if rows and line - 1 not in near:
            rows.append(("", "", "...", ""))
            shades.append(None)
        rows.append((">" * (line in remarks), str(line), shortened(text), remarks.get(line, "") * is_beside))
        shades.append((_MARKED, 1.0) if line in remarks else None)
        if remarks.get(line) and not is_beside:
            below = [("", "", f"  ^ {each}", "") for each in remarks[line].split("; ")]
            rows, shades = rows + below, shades + [(_MARKED, 1.0)] * len(below)
    return stack(note(file_name(file)), table((), rows, left=(2, 3), shades=shades), gap=2)
