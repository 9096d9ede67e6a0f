"""dpnp, and dpctl beneath it, on the GPU, against numpy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import xesim as xe
from tests.apps.programs.checks import by_name, run_checks

xe.devices()  # it loads Intel's runtime, which the wheels do not find by themselves
import dpctl.tensor  # noqa: E402
import dpnp  # noqa: E402

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.uniform(0.1, 4, (37, 53)).astype(np.float32)
INTEGERS = RANDOM.integers(-99, 100, (37, 53), np.int32)


def same(function, *arrays, tolerance=0):
    """`function` takes the library and the arrays."""
    found = function(dpnp, *(dpnp.asarray(each, device="gpu") for each in arrays))
    if tolerance:
        assert_allclose(dpnp.asnumpy(found), function(np, *arrays), tolerance, tolerance)
    else:
        assert_array_equal(dpnp.asnumpy(found), function(np, *arrays))


def element_wise():
    same(lambda xp, x: x + x[:, ::-1], FLOATS)
    same(lambda xp, x: xp.exp(x[::2]), FLOATS, tolerance=1e-6)


def reductions():
    same(lambda xp, x: xp.sum(x, axis=0), FLOATS, tolerance=1e-6)
    same(lambda xp, x: xp.argmax(x), FLOATS)


def sorts():
    same(lambda xp, x: xp.sort(x, axis=None), INTEGERS)
    same(lambda xp, x: xp.argsort(x, axis=1), FLOATS)


def other_types():
    same(lambda xp, x: x * x, FLOATS.astype(np.float16))
    same(lambda xp, x: xp.arctan2(x, x[::-1]), FLOATS.astype(np.float64), tolerance=1e-14)
    same(lambda xp, x: xp.sqrt(x), (FLOATS + 1j * INTEGERS).astype(np.complex64), tolerance=1e-5)
    same(lambda xp, x: x // 7, INTEGERS.astype(np.int64))
    same(lambda xp, x: x.astype(np.int8), INTEGERS)


def scans():
    same(lambda xp, x: xp.cumsum(x), np.tile(INTEGERS.ravel(), 3))


def statistics():
    same(lambda xp, x: xp.max(x, axis=1), INTEGERS)
    same(lambda xp, x: xp.sum(x), INTEGERS)
    same(lambda xp, x: xp.any(x > 98), INTEGERS)


def indexing():
    same(lambda xp, x: x[x > 0], INTEGERS)
    same(lambda xp, x, rows: x[rows], FLOATS, np.array([5, 0, 36, 5]))
    same(lambda xp, x: xp.where(x > 0, x, -x), INTEGERS)


def layouts():
    same(lambda xp, x: xp.concatenate([x.T, x.T[::-1]]), FLOATS)
    same(lambda xp, x: xp.roll(xp.triu(x), 3, 1), INTEGERS)


def products():
    """dpctl has kernels of its own for these, where dpnp would need oneMKL's machine code."""
    x = dpctl.tensor.asarray(INTEGERS, device="gpu")
    assert_array_equal(dpctl.tensor.asnumpy(dpctl.tensor.matmul(x, x.T)), INTEGERS @ INTEGERS.T)


run_checks(by_name(element_wise, reductions, sorts, other_types, scans, statistics, indexing, layouts, products))
