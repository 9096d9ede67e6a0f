"""The random bytes with which Composable Kernel's attention drops its weights."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

import xesim as xe

from ..host import Array, arch_of, checked, checked_uint64, groups_for
from ..matrices import Matrix

_ROUNDS = 7
_SIDE = 32
_CALLS = 64
"""Of Philox, for each square of 32 x 32 bytes. Each head moves the offset on by as many."""
_MAX_HEADS = 1 << 25
"""Past this, CK's signed 32-bit `64 * head` overflows."""
_THREADS = 4


@attrs.frozen
class RandomBytes:
    """One byte for each (head, row, column), which depends on nothing else and so not on the tiling.

    `seed` and `offset` are uint64, such as `np.uint64(1)`. Heads are numbered on through the batches.
    """

    seed: Any
    offset: Any

    def tile(self, head: Any, rows: int, columns: int, x: Any, y: Any) -> xe.Vector:
        """uint8, of shape (`rows`, `columns`), with its corner at (`x`, `y`). `rows` and `y` are multiples of 8.

        One call of Philox gives 16 bytes of a column. Its first two words are 8 rows, and its last two the 8 rows
        that lie 16 further down.
        """
        m = (xe.arange(rows // 8) * 8 + y).astype(xe.uint32).reshape(-1, 1, 1)
        n = (xe.arange(columns) + x).astype(xe.uint32)
        start = self.offset + xe.uint64(head) * _CALLS
        low, carry = xe.add_carry(xe.uint32(start), (m // 8 % 2) * _SIDE + n % _SIDE)
        counter = low, xe.uint32(start >> 32) + carry, m // _SIDE, n // _SIDE
        words = xe.philox(counter, (xe.uint32(self.seed), xe.uint32(self.seed >> 32)), _ROUNDS)

        result, shifts = xe.empty((rows // 8, 8, columns), xe.uint8), (xe.arange(4, xe.uint32) * 8).reshape(4, 1)
        for half in range(2):
            word = xe.where(m // 16 % 2, words[2 + half], words[half])
            result[:, 4 * half : 4 * half + 4] = (word >> shifts).astype(xe.uint8)
        return result.reshape(rows, columns)


@xe.kernel
def dropout_randval_kernel(item: xe.NdItem, out: Matrix, random: RandomBytes, first_head: int) -> None:
    """Work-groups are (head, row, column) of the squares, and each thread takes 8 rows of one."""
    head, rows = item.get_group(0), _SIDE // _THREADS
    x, y = item.get_group(2) * _SIDE, item.get_group(1) * _SIDE + item.get_local_linear_id() * rows
    if head < out.base.shape[0]:
        out.at(head).store(random.tile(first_head + head, rows, _SIDE, x, y), x, y)


def random_bytes(seed: int, offset: int, heads: int) -> RandomBytes:
    """For the host, which is about to draw for heads below `heads`."""
    if heads > _MAX_HEADS:
        raise ValueError(f"CK numbers at most {_MAX_HEADS:,} heads over all batches, and this needs {heads:,}")
    return RandomBytes(checked_uint64(seed, "seed"), checked_uint64(offset, "offset"))


def dropout_randval(out: Any, *, batch: int = 0, seed: int = 0, offset: int = 0, **options: Any) -> xe.Run:
    """Fills `out`, uint8 of shape (heads, queries, keys), as CK's `reference_batched_dropout_randval` does.

    `batch` is the index of one batch, not a count. A smaller `out` gets the top left corner of a larger one.
    """
    target = checked(out, "out", None, [xe.uint8])
    if target.ndim != 3:
        raise ValueError(f"out must have shape (heads, queries, keys), not {target.shape}")
    if batch < 0:
        raise ValueError(f"batch is an index, and must be at least 0, not {batch}")
    heads, rows, columns = target.shape
    arguments = (
        Matrix.of(target, arch_of(options), "out"),
        random_bytes(seed, offset, (batch + 1) * heads),
        batch * heads,
    )
    groups = max(heads, 1), groups_for(rows, _SIDE), groups_for(columns, _SIDE)
    return xe.launch(dropout_randval_kernel, *arguments, groups=groups, threads=_THREADS, **options)


def dropout_randval_reference(shape: tuple[int, int, int], *, batch: int = 0, seed: int = 0, offset: int = 0) -> Array:
    """What `dropout_randval` should give for an `out` of this shape."""
    head, m, n = np.indices(shape)
    lane = (batch * shape[0] + head) * _CALLS + m // 8 % 2 * _SIDE + n % _SIDE
    start, word, mask = lane.astype(np.uint64) + np.uint64(offset), np.uint64(32), np.uint64(0xFFFFFFFF)
    c0, c1, c2, c3 = start & mask, start >> word, (m // _SIDE).astype(np.uint64), (n // _SIDE).astype(np.uint64)
    for turn in range(_ROUNDS):
        k0, k1 = (np.uint64((k + turn * step) % 2**32) for k, step in ((seed, 0x9E3779B9), (seed >> 32, 0xBB67AE85)))
        p, q = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c1, c2, c3 = (q >> word) ^ c1 ^ k0, q & mask, (p >> word) ^ c3 ^ k1, p & mask
    sixteen = np.stack([c0, c1, c2, c3], -1).astype("<u4").view(np.uint8)
    return np.take_along_axis(sixteen, (m // 16 % 2 * 8 + m % 8)[..., None], -1)[..., 0]


def keep_threshold(dropout_prob: float) -> int:
    """CK keeps an element whose byte is at most this."""
    if not 0 <= dropout_prob < 1:
        raise ValueError(f"dropout_prob must be at least 0 and below 1, not {dropout_prob}")
    return int(np.float32(255) * (np.float32(1) - np.float32(dropout_prob)))
