"""A pattern in words that are true of a compiled kernel, which may have no tiles and no 2D messages."""

from __future__ import annotations

import attrs

from xesim.analysis.compare.damage import Pattern

_HINTS = {
    "shifted": "Check the indices or the start coordinates, the base address, and the size and direction of each step.",
    "pitch": "Check the pitch, which may be more than the width. An index counts elements, and a 2D message bytes.",
    "transposed": "A row and a column are exchanged, once too often or too seldom. In a 2D message, x counts columns.",
    "register-order": "A sub-group's registers go block by block. Load and store with blocks of the same size.",
    "vnni": "That order is for the B operand of a matrix product, and a store does not undo it.",
    "blocks": "Check which block goes where: each index must include the offset of its sub-group, group and step.",
    "tail-missing": "Round the global size or the number of steps up, and check the store's guard or its surface.",
    "clipped": "Look for a guard or a 2D surface that is too small, or for a factor of 0.",
    "unwritten": "No store reached them, unless it stored that value. Check the global size, and each store's bounds.",
}


def for_compiled(pattern: Pattern) -> Pattern:
    description = pattern.description.replace("zeros where a load was clipped, in", "zeros in")
    if pattern.name == "register-order":
        tile, block = (" x ".join(map(str, pattern.details[each])) for each in ("tile", "block"))
        description = f"{description.partition('TileDesc')[0]}{tile} tiles, in blocks of {block}"
    return attrs.evolve(pattern, description=description, hint=_HINTS.get(pattern.name, pattern.hint))
