"""XeTLA's layer norm on shapes of its own choosing, forward and backward. Its recordings are in tests/conformance."""

import numpy as np
import pytest

import xesim as xe
from tests.kernels.data import ARCHS, FP32, assert_clean, assert_close, blank, random, random_size
from xesim import kernels

SHAPES = [(1, 1), (7, 3), (5, 211), (37, 48), (2, 3, 768), (3, 4096), (2, 2052), (0, 32), (96,)]
SHAPES += [(random_size(rng), random_size(rng)) for rng in map(np.random.default_rng, range(4))]
CASES = [(shape, ARCHS[i % 3], (xe.fp32, xe.fp16, xe.bf16, xe.fp32)[i % 4]) for i, shape in enumerate(SHAPES)]


@pytest.mark.parametrize(("shape", "arch", "dtype"), CASES, ids=str)
def test_forward_and_then_backward(shape, arch, dtype):
    rng, n = np.random.default_rng(0), shape[-1]
    x, dy, gamma, beta = (random(rng, size, dtype) for size in (shape, shape, n, n))
    y, mu, rs = blank(shape, dtype), blank(shape[:-1], xe.fp32), blank(shape[:-1], xe.fp32)
    # Terms are below 16, and sums run in 16 lanes or more, so these allow a rounding for each step of a lane.
    error = (n / 16 + 16) * FP32 * 16
    assert_clean(kernels.layer_norm(x, gamma, beta, y, mu=mu, rs=rs, arch=arch))
    assert_close(y, kernels.layer_norm_reference(x, gamma, beta), error)

    gradients = blank(shape, dtype), blank(n, xe.fp32), blank(n, xe.fp32)
    assert_clean(kernels.layer_norm_backward(dy, x, gamma, mu, rs, *gradients, arch=arch))
    errors = error * rs[..., None], error * mu.size, error * mu.size
    for actual, expected, allowed in zip(
        gradients, kernels.layer_norm_backward_reference(dy, x, gamma), errors, strict=True
    ):
        assert_close(actual, expected, allowed)


def test_the_backward_reference_is_the_forward_ones_derivative():
    rng = np.random.default_rng(0)
    dy, *inputs = (rng.standard_normal(size) for size in ((3, 5), (3, 5), 5, 5))
    for which, gradient in enumerate(kernels.layer_norm_backward_reference(dy, *inputs[:2])):
        nudge = 1e-6 * rng.standard_normal(gradient.shape)
        high, low = ([each + sign * nudge * (i == which) for i, each in enumerate(inputs)] for sign in (1, -1))
        change = (dy * (kernels.layer_norm_reference(*high) - kernels.layer_norm_reference(*low))).sum() / 2
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-6)


@pytest.mark.parametrize(
    "fused", ["bias_dropout_resAdd_ln", "bias_rng_dropout_resAdd_ln", "ln_dropout", "ln_rng_dropout"]
)
@pytest.mark.parametrize(
    ("arch", "shape"), [("pvc", (5, 1024)), ("bmg", (3, 1024)), ("dg2", (3, 1024)), ("dg2", (5, 77))]
)
def test_fused_kinds(fused, arch, shape):
    rng = np.random.default_rng(0)
    x, residual, gamma, beta, bias = (random(rng, size, xe.fp16) for size in (shape, shape, *shape[1:] * 3))
    out, given = blank(shape, xe.fp32), {"mask": (rng.random(shape) < 0.25).astype(np.uint8), "dropout_prob": 0.25}
    given |= {"bias": bias, "residual": residual} if fused.startswith("bias") else {}
    assert_clean(kernels.layer_norm(x, gamma, beta, out, fused=fused, **given, arch=arch))
    assert 0.15 < given["mask"].mean() < 0.35
    assert_close(out, kernels.layer_norm_reference(x, gamma, beta, **given), (shape[1] / 16 + 16) * FP32 * 16)


def test_forward_works_exactly_in_place_and_refuses_other_overlaps():
    x, ones = random(np.random.default_rng(0), (6, 2052), xe.fp32), np.ones(2052, np.float32)
    expected = kernels.layer_norm_reference(x, ones, ones)
    assert_clean(kernels.layer_norm(x, ones, ones, x))
    np.testing.assert_allclose(x, expected, atol=1e-5)
    with pytest.raises(ValueError, match="out overlaps x"):
        kernels.layer_norm(x[1:], ones, ones, x[:-1])


def test_backward_takes_any_strides_and_leaves_out_what_is_not_asked_for():
    rng = np.random.default_rng(0)
    x, dy, gamma = (
        random(rng, (4, 3, 40), xe.fp32).swapaxes(0, 1),
        random(rng, (3, 4, 40), xe.fp32, "F"),
        random(rng, 80, xe.fp32)[::2],
    )
    dx, dbeta = blank(x.shape, xe.fp32), blank(40, xe.fp32)
    assert_clean(kernels.layer_norm_backward(dy, x, gamma, x.mean(-1), 1 / x.std(-1), dx, dbeta=dbeta))
    expected = kernels.layer_norm_backward_reference(dy, x, gamma, epsilon=0)
    np.testing.assert_allclose(dx, expected[0], atol=1e-5)
    np.testing.assert_allclose(dbeta, expected[2], atol=1e-5)


def test_backward_refuses_to_overwrite_what_other_work_groups_read():
    dy, x, weights, stats = blank((2, 16), xe.fp32), blank((2, 16), xe.fp32), blank(16, xe.fp32), blank(2, xe.fp32)
    with pytest.raises(ValueError, match="dx overlaps dy"):
        kernels.layer_norm_backward(dy, x, weights, stats, stats, dy, weights.copy())


@pytest.mark.parametrize(("rows", "groups"), [(0, 1), (10, 3), (4096, 64), (65536, 1024), (1 << 24, 2048)])
def test_many_rows_get_enough_threads_to_fill_a_gpu(rows, groups):
    assert kernels.LayerNormTiling.choose(rows, 1024).wg_num_m == groups


def test_a_row_that_splits_into_shares_of_whole_dwords_stays_in_registers():
    tiling = kernels.LayerNormTiling.choose(8, 1000)
    assert (tiling.threads_per_row, tiling.n_chunks) == (2, 1)
