"""The 2D block message: the block's image in registers, and the 16-dword descriptor."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from xesim.hardware.dtypes import Array, int32, uint32
from xesim.hardware.layouts import block_index, next_power_of_two, round_up, vnni_rows

DESCRIPTOR_DWORDS = 16
SURFACE_LIMIT = 1 << 24
"""The descriptor holds width, height and pitch, each less one, in 24 bits."""
BLOCK_LIMITS = {"block_width": 256, "block_height": 256, "array_len": 16}
"""What the descriptor's block fields can hold. Hardware accepts much less."""

MAX_ROW_BYTES = 64
MAX_TRANSPOSED_ROW_BYTES = 32
WIDE_PREFETCH_ROW_BYTES = 256
MAX_LOAD_HEIGHT = 32
MAX_STORE_HEIGHT = 8
SMALLEST_LOAD_BYTES = 32
"""XeTLA gives a load at least this much of a register."""
REGISTER_BYTES = 64
"""On every GPU that has 2D messages."""


def surface_field(size: int) -> int:
    """The width, height or pitch that hardware sees when given `size`. Zero becomes the largest."""
    return ((size - 1) & (SURFACE_LIMIT - 1)) + 1


def encode_shape(width: int, height: int, array_len: int) -> int:
    """The descriptor's dword for the shape of its blocks."""
    return width - 1 | height - 1 << 8 | array_len - 1 << 16


def decode_shape(dword: int) -> tuple[int, int, int]:
    """The width, the height and the number of the blocks."""
    return (dword & 0xFF) + 1, (dword >> 8 & 0xFF) + 1, (dword >> 16 & 0xF) + 1


@attrs.frozen
class Block2d:
    """What one message moves: `array_len` blocks side by side, in memory terms and message units."""

    elem_bytes: int
    width: int
    height: int
    array_len: int = 1
    transpose: bool = False
    vnni: bool = False

    @property
    def can_be_encoded(self) -> bool:
        """Whether a descriptor can hold its shape."""
        shape = self.width, self.height, self.array_len
        return all(1 <= size <= limit for size, limit in zip(shape, BLOCK_LIMITS.values(), strict=True))

    @property
    def register_index(self) -> Array:
        """The register element of each (block, row, column)."""
        return _image(self)[0]

    @property
    def register_elems(self) -> int:
        """The size of the image, with rows padded to a power of two and blocks to whole registers."""
        return _image(self)[1]


@functools.lru_cache(maxsize=1024)
def _image(block: Block2d) -> tuple[Array, int]:
    packed = vnni_rows(block.elem_bytes) if block.vnni else 1
    if block.transpose:
        height, width = next_power_of_two(block.height), round_up(block.width, packed)
    else:
        height, width = round_up(block.height, packed), next_power_of_two(block.width)
    padded = block_index(height, width, transposed=block.transpose, packed=packed)
    stride = round_up(padded.size, REGISTER_BYTES // block.elem_bytes)
    starts = np.arange(block.array_len)[:, None, None] * stride
    return starts + padded[: block.height, : block.width], block.array_len * stride


@attrs.frozen
class Descriptor:
    """The fields of a descriptor, as true sizes.

    Attributes:
        base, width_bytes, height, pitch_bytes: The surface.
        x, y, block_width, block_height, array_len: The blocks on it, as in `TDesc`.
    """

    base: int
    width_bytes: int
    height: int
    pitch_bytes: int
    x: int
    y: int
    block_width: int
    block_height: int
    array_len: int

    def encode(self) -> list[int]:
        """Its 16 dwords."""
        block = encode_shape(self.block_width, self.block_height, self.array_len)
        sizes = (self.width_bytes - 1, self.height - 1, self.pitch_bytes - 1)
        dwords = [uint32.wrap(field) for field in (self.base, self.base >> 32, *sizes, self.x, self.y, block)]
        return dwords + [0] * (DESCRIPTOR_DWORDS - len(dwords))

    @classmethod
    def decode(cls, dwords: Sequence[int]) -> Descriptor:
        """From 16 dwords, or the first 8."""
        if len(dwords) not in (8, DESCRIPTOR_DWORDS):
            raise ValueError(f"a descriptor has 16 dwords, of which the first 8 will do; got {len(dwords)}")
        low, high, width, height, pitch, x, y, block = (uint32.wrap(int(dword)) for dword in dwords[:8])
        width, height, pitch = (uint32.wrap(size + 1) for size in (width, height, pitch))
        return cls(low | high << 32, width, height, pitch, int32.wrap(x), int32.wrap(y), *decode_shape(block))
