"""The rules of a 2D message that depend on its descriptor's run-time values.

`surface_faults` is plain integer code, so the engine compiles the very function that `TDesc.check` calls.
"""

from __future__ import annotations

from collections.abc import Iterator

from xesim.hardware.arch import Arch
from xesim.hardware.block2d import SURFACE_LIMIT, surface_field
from xesim.hardware.layouts import round_up
from xesim.hardware.rules import Breach

SURFACE_FAULTS = 14
(
    MINUS_ONE,
    BASE_UNALIGNED,
    WIDTH_SMALL,
    WIDTH_LARGE,
    WIDTH_RAGGED,
    HEIGHT_OUTSIDE,
    HEIGHT_AT_LIMIT,
    PITCH_SMALL,
    PITCH_LARGE,
    PITCH_BELOW_WIDTH,
    PITCH_NOT_8,
    PITCH_NOT_16,
    X_UNALIGNED,
    X_NEGATIVE,
) = range(SURFACE_FAULTS)

_LINE = 64


def surface_faults(base: int, width: int, height: int, pitch: int, x: int, unit: int, transposed: int) -> int:
    """A bit for each thing that is wrong on some GPU. `unit` is a power of two."""
    return (
        (((width & 3) == 1) & ((pitch & 7) == 1) & (width > _LINE)) << MINUS_ONE
        | ((base & _LINE - 1) != 0) << BASE_UNALIGNED
        | (width < _LINE) << WIDTH_SMALL
        | (width > SURFACE_LIMIT) << WIDTH_LARGE
        | ((width & (3 | unit - 1)) != 0) << WIDTH_RAGGED
        | ((height < 1) | (height > SURFACE_LIMIT)) << HEIGHT_OUTSIDE
        | (height == SURFACE_LIMIT) << HEIGHT_AT_LIMIT
        | ((pitch >= 0) & (pitch < _LINE)) << PITCH_SMALL
        | ((pitch < 0) | (pitch >= SURFACE_LIMIT)) << PITCH_LARGE
        | ((pitch >= 0) & (pitch < width)) << PITCH_BELOW_WIDTH
        | ((pitch & 7) != 0) << PITCH_NOT_8
        | ((pitch & 15) == 8) << PITCH_NOT_16
        | ((x * unit & 3) != 0) << X_UNALIGNED
        | ((transposed != 0) & (unit == 8) & (x < 0)) << X_NEGATIVE
    )


def surface_breaches(
    faults: int, arch: Arch, base: int, width: int, height: int, pitch: int, x: int, unit: int
) -> Iterator[Breach]:
    """Words for some of the bits of `surface_faults`."""
    is_strict = arch.pitch_multiple_bytes == 16
    padded = round_up(max(pitch, width, _LINE), 16)
    pad = f"Pad each row to {padded} bytes ({padded // unit} elements), or use unaligned_2d." * (padded < SURFACE_LIMIT)
    rows = f"the height is {height:,}, which hardware reads as {surface_field(height):,} rows"
    words = {
        MINUS_ONE: Breach(
            "block2d-field-minus-one",
            f"this is width {width}, height {height} and pitch {pitch}, each one more than a likely surface",
        ),
        BASE_UNALIGNED: Breach(
            "block2d-base-align",
            f"the base is {base % _LINE} bytes past a 64-byte boundary",
            _rebasing_hint(base, width, height, pitch, x, unit),
        ),
        WIDTH_SMALL: Breach("block2d-width-min", f"the surface is {width} bytes wide, and the least is 64"),
        WIDTH_LARGE: Breach(
            "block2d-width-max", f"the surface is {width:,} bytes wide, and hardware would use {surface_field(width):,}"
        ),
        WIDTH_RAGGED: Breach(
            "block2d-width-multiple", f"the surface is {width} bytes wide, which is no multiple of {max(4, unit)}"
        ),
        HEIGHT_OUTSIDE: Breach("block2d-height-range", rows),
        HEIGHT_AT_LIMIT: Breach("block2d-height-range", "the height is 2**24, which XeTLA refuses", "", "warning"),
        PITCH_SMALL: Breach("block2d-pitch-min", f"the pitch is {pitch} bytes, and the least is 64"),
        PITCH_LARGE: Breach(
            "block2d-pitch-max",
            "the pitch is 2**24 bytes, which fails on bmg"
            if pitch == SURFACE_LIMIT
            else f"the pitch is {pitch % 2**32:,} bytes, and hardware would use {surface_field(pitch):,}",
            severity="warning" if pitch == SURFACE_LIMIT and not is_strict else "error",
        ),
        PITCH_BELOW_WIDTH: Breach(
            "block2d-pitch-covers-width", f"the pitch is {pitch} bytes, and the surface is {width} wide"
        ),
        PITCH_NOT_8: Breach("block2d-pitch-multiple", f"the pitch is {pitch} bytes, which is no multiple of 8", pad),
        PITCH_NOT_16: Breach(
            "block2d-pitch-multiple",
            f"the pitch is {pitch} bytes, a multiple of 8 but not of 16, which works on pvc and fails on bmg",
            pad,
            "error" if is_strict else "warning",
        ),
        X_UNALIGNED: Breach("block2d-x-align", f"x is {x}, at byte {x * unit}, which is not on a dword boundary"),
        X_NEGATIVE: Breach("block2d-transpose-d64-x", f"a transposed load of qwords starts at x = {x}"),
    }
    return (breach for bit, breach in words.items() if faults >> bit & 1)


def _rebasing_hint(base: int, width: int, height: int, pitch: int, x: int, unit: int) -> str:
    """The same data from the boundary before the base, if that descriptor is legal everywhere."""
    excess = base % _LINE
    if excess % unit or surface_faults(0, width + excess, height, pitch, x + excess // unit, unit, False):
        return ""
    return (
        f"The same data is reachable with the base {excess} bytes earlier, x + {excess // unit} "
        f"and a width of {width + excess} bytes."
    )
