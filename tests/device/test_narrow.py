"""The 8-bit and 4-bit types in the portable lowering."""

import numpy as np
import pytest

import xesim as xe
from tests.lang.narrow import FLOATS, INTEGERS, Problem, every, gemm

NARROW = FLOATS + INTEGERS


def test_every_conversion_from_and_to_16_bits(exact):
    @xe.kernel
    def convert(item, bits, *outputs):
        start = item.get_group(0) * 16
        words = xe.load_block(bits + start, 16)
        sources = [words.view(xe.fp16), words.view(xe.bf16)]
        results = [each.astype(dtype, saturate=way) for each in sources for dtype in NARROW for way in (False, True)]
        results += [words.astype(xe.uint8).view(dtype).astype(xe.fp32) for dtype in NARROW]
        for output, result in zip(outputs, results, strict=True):
            xe.store_block(output + start, result)

    dtypes = [dtype for dtype in NARROW for _ in range(2)] * 2 + [xe.fp32] * len(NARROW)
    exact(convert, every(xe.uint16), *(np.zeros(1 << 16, each.dtype) for each in dtypes), groups=1 << 12)


def test_packing(exact):
    @xe.kernel
    def requantize(item, words, out):
        levels = xe.unpack(xe.load_block(words, 32).reshape(2, 16), xe.int4, axis=0)
        xe.store_block(out, xe.pack((levels * 0.75).astype(xe.e2m1)))

    exact(requantize, np.random.default_rng(0).integers(1 << 31, size=32, dtype=np.int32), np.zeros(128, np.uint8))


@pytest.mark.parametrize(
    ("a", "b", "is_scaled"), [(xe.int4, xe.uint8, False), (xe.e4m3, xe.e5m2, False), (xe.e2m1, xe.e2m1, True)], ids=str
)
def test_products(a, b, is_scaled, exact):
    exact(*gemm(a, b, is_scaled, Problem(a, b, is_scaled, m=8)), arch="cri")
