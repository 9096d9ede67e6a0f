"""`softmax` and `row_reduce`."""

import numpy as np
import pytest

import xesim as xe
from tests.kernels.data import ARCHS, FP32, assert_clean, assert_close, blank, random, random_size
from xesim import kernels

SHAPES = [(1, 1), (3, 7), (5, 211), (4, 48), (2, 3, 1024), (2, 5003), (33,), (0, 16), (3, 0)]
SHAPES += [(random_size(rng), random_size(rng)) for rng in map(np.random.default_rng, range(4))]
CASES = [(shape, ARCHS[i % 3], (xe.fp32, xe.fp16, xe.bf16, xe.fp32)[i % 4]) for i, shape in enumerate(SHAPES)]
each_case = pytest.mark.parametrize(("shape", "arch", "dtype"), CASES, ids=str)


def check_softmax(x, out, **options):
    expected = kernels.softmax_reference(x)
    assert_clean(kernels.softmax(x, out, **options))
    # The rounding of x - max grows by its size in exp, and the sum has one rounding for each term.
    assert_close(out, expected, (x.shape[-1] + 64) * FP32 * expected)


@each_case
def test_softmax(shape, arch, dtype):
    check_softmax(random(np.random.default_rng(0), shape, dtype), blank(shape, dtype), arch=arch)


def test_the_softmax_reference():
    np.testing.assert_allclose(kernels.softmax_reference(np.log([[1.0, 3.0]]) + 900), [[0.25, 0.75]])


def test_softmax_takes_huge_values_and_masks():
    x = random(np.random.default_rng(0), (3, 77), xe.fp32) + np.float32([[1e4], [-1e4], [0]])
    x[:, ::3] = -np.inf
    check_softmax(x, blank(x.shape, xe.fp32))


def test_softmax_takes_any_strides_and_works_in_place():
    x = random(np.random.default_rng(0), (5, 4, 3, 64), xe.fp32)
    check_softmax(x[1:, ::2].transpose(2, 0, 1, 3), blank((3, 4, 2, 64), xe.fp16, "F"))
    check_softmax(x, x, chunk_size=5)


@each_case
@pytest.mark.parametrize("op", ["sum", "max"])
def test_row_reduce(shape, arch, dtype, op):
    x = (random(np.random.default_rng(0), shape, dtype).astype(float) - 5).astype(dtype.dtype)
    for axis in (-1, 0)[: 2 if x.ndim == 2 else 1]:
        if op == "sum" or shape[axis]:
            expected = np.asarray(getattr(x.astype(float), op)(axis))
            out = blank(expected.shape, xe.fp32)
            assert_clean(kernels.row_reduce(x, out, op=op, axis=axis, arch=arch))
            assert_close(out, expected, shape[axis] * FP32 * abs(expected) * (op == "sum"))
            np.testing.assert_allclose(kernels.row_reduce_reference(x, op, axis=axis), expected)


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize("axis", [1, 0])
def test_integers_are_exact(op, axis):
    x = random(np.random.default_rng(0), (13, 131), xe.uint8) | 1
    expected = getattr(x.astype(np.int64), op)(axis, keepdims=True).astype(np.int32)
    out = blank(expected.shape, xe.int32)
    assert_clean(kernels.row_reduce(x, out, op, axis=axis))
    assert np.array_equal(out, expected)


def test_refusals():
    x = np.ones((4, 8), np.float32)
    for call, error, reason in (
        (lambda: kernels.softmax(x, x[:, :4]), ValueError, "out must have shape"),
        (lambda: kernels.softmax(x[1:], x[:-1]), ValueError, "out overlaps x"),
        (lambda: kernels.softmax(x.astype(float), x), TypeError, "not fp64"),
        (lambda: kernels.softmax(x, x, chunk_size=0), ValueError, "chunk_size must be"),
        (lambda: kernels.row_reduce(x, blank(4, xe.fp32), "mean"), ValueError, "op must be one of"),
        (lambda: kernels.row_reduce(x, blank(8, xe.fp32)), ValueError, r"axis=-1, out must have shape \(4,\)"),
        (lambda: kernels.row_reduce(x, blank(4, xe.fp32), axis=2), ValueError, "axis must be"),
        (lambda: kernels.row_reduce(x[:, :0], blank(4, xe.fp32), "max"), ValueError, "empty axis has no max"),
    ):
        with pytest.raises(error, match=reason):
            call()
