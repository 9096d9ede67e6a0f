"""Operands of narrow products, and what numpy and ml_dtypes make of them."""

import numpy as np

import xesim as xe

FLOATS = [xe.e4m3, xe.e5m2, xe.e2m1, xe.e8m0]
INTEGERS = [xe.int4, xe.uint4]
PACKED = {xe.e2m1: xe.e2m1x2, xe.int4: xe.int4x2, xe.uint4: xe.uint4x2}

INTEGER_PAIRS = [(xe.int4, xe.int4), (xe.uint4, xe.int4), (xe.int8, xe.uint4), (xe.int4, xe.uint8)]
FLOAT_PAIRS = [(xe.e4m3, xe.e4m3), (xe.e4m3, xe.e5m2), (xe.e5m2, xe.e4m3), (xe.e2m1, xe.e2m1)]
PRODUCTS = [
    *((*pair, False) for pair in INTEGER_PAIRS + FLOAT_PAIRS),
    *((*pair, True) for pair in [*FLOAT_PAIRS[1:], (xe.bf16, xe.bf16), (xe.fp16, xe.fp16)]),
]
"""The types of A and B, and whether there are scales."""


def every(dtype):
    """Each value of a type of at most 16 bits."""
    return np.arange(1 << dtype.bits).astype(f"u{dtype.itemsize}").view(dtype.dtype)


def packed(matrix, axis):
    """As it lies in memory: 4-bit elements two to a byte along the axis, the first in the low half."""
    if xe.as_dtype(matrix.dtype) not in PACKED:
        return matrix
    codes = matrix.view(np.uint8)
    even, odd = (codes.take(range(first, codes.shape[axis], 2), axis) for first in (0, 1))
    return even + 16 * odd


def depth_of(a, b):
    return {16: 16, 8: 32, 4: 64}[max(a.bits, b.bits)]


class Problem:
    """Its numbers are such that fp32 holds every sum exactly, in whatever order it is made."""

    def __init__(self, a, b, is_scaled, m=16, n=64, k=None):
        rng, k = np.random.default_rng(0), k or 1024 // max(a.bits, b.bits, 8)
        self.a, self.b = self._factor(rng, a, (m, k)), self._factor(rng, b, (k, n))
        group, spread = min(depth_of(a, b), 32), 2 if is_scaled else 0
        self.a_scale, self.b_scale = (
            (2.0 ** rng.integers(-spread // 2, spread // 2 + 1, shape)).astype(xe.e8m0.dtype)
            for shape in ((m, k // group), (k // group, n))
        )
        self.sums = rng.integers(-9, 9, (m, n)).astype(np.float32 if a.is_float else np.int32)
        left = self.a.astype(float) * self.a_scale.astype(float).repeat(group, 1)
        right = self.b.astype(float) * self.b_scale.astype(float).repeat(group, 0)
        self.expected = self.sums + left @ right

    @staticmethod
    def _factor(rng, dtype, shape):
        if dtype.is_integer:
            return rng.integers(*dtype.limits, shape, endpoint=True).astype(dtype.dtype)
        return (rng.integers(-24, 25, shape) / 4).astype(dtype.dtype)


def _loaded(array, dtype, desc):
    tile = xe.Tile(PACKED.get(dtype, dtype), desc)
    xe.tile_load(tile, xe.MemPayload(xe.MemDesc(array), desc, "block_2d"))
    return tile


def gemm(a_type, b_type, is_scaled, problem, block_rows=8):
    """A kernel that does the whole problem in one tile_mma, and its arguments, of which the last is the result."""
    (m, k), n, depth = problem.a.shape, problem.b.shape[1], depth_of(a_type, b_type)
    a_per, b_per = (2 if each in PACKED else 1 for each in (a_type, b_type))
    groups = problem.b_scale.shape[0]

    @xe.kernel
    def multiply(item, a, b, a_scale, b_scale, c):
        left = _loaded(a, a_type, xe.TileDesc(k // a_per, m, depth // a_per, block_rows))
        right = _loaded(b, b_type, xe.TileDesc(n, k // b_per, 16, depth // b_per, "vnni_tiled"))
        sums = _loaded(c, c.dtype, xe.TileDesc(n, m, 16, block_rows))
        scales = {}
        if is_scaled:
            scales["a_scale"] = xe.load_block(a_scale, m * groups).reshape(m, groups)
            scales["b_scale"] = _loaded(b_scale, xe.e8m0, xe.TileDesc(n, groups, n, groups))
        xe.tile_mma(sums, sums, a=left, b=right, **scales)
        xe.tile_store(sums, xe.MemPayload(xe.MemDesc(c), sums.desc, "block_2d"))

    return multiply, packed(problem.a, 1), packed(problem.b, 0), problem.a_scale, problem.b_scale, problem.sums.copy()
