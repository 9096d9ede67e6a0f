import numpy as np
import pytest

import xesim as xe
from tests.kernels.data import EVERY_ARCH, FP32, assert_clean, assert_close, blank, random
from xesim import kernels


def check(a, b, out, **options):
    run = kernels.grouped_gemm(a, b, out, **options)
    assert_clean(run)
    for left, right, result, reference in zip(a, b, out, kernels.grouped_gemm_reference(a, b), strict=True):
        x, y = left.astype(float), right.astype(float)
        assert_close(result, x @ y, (len(y) + 1) * FP32 * (abs(x) @ abs(y)))
        np.testing.assert_allclose(reference, x @ y)
    return run


def problems(shapes, dtype=xe.fp16, orders="CCC"):
    rng = np.random.default_rng(0)
    return (
        [random(rng, (m, k), dtype, orders[0]) for m, _, k in shapes],
        [random(rng, (k, n), dtype, orders[1]) for _, n, k in shapes],
        [blank((m, n), xe.fp32, orders[2]) for m, n, _ in shapes],
    )


@pytest.mark.parametrize("arch", EVERY_ARCH)
def test_experts_take_their_own_runs_of_tokens(arch):
    rng, cuts = np.random.default_rng(0), [0, 1, 41, 41]
    tokens, weights, out = random(rng, (50, 96), xe.bf16), random(rng, (5, 96, 48), xe.bf16), blank((50, 48), xe.fp32)
    run = check(np.split(tokens, cuts), weights, np.split(out, cuts), arch=arch)
    assert any("2d" in str(kind) for kind in run.messages.counts()) == (arch != "dg2")


@pytest.mark.parametrize("orders", ["CCC", "FFF"])
def test_every_product_has_its_own_shape(orders):
    check(*problems([(70, 131, 17), (1, 1, 1), (4, 0, 4), (5, 7, 0), (1, 40, 33), (67, 1, 2)], orders=orders))


@pytest.mark.parametrize(("arch", "dtype"), [("cri", xe.e4m3), ("bmg", xe.e5m2), ("pvc", xe.fp32)], ids=str)
def test_types_and_a_given_tiling(arch, dtype):
    tiling = kernels.GemmTiling(wg_tile_m=16, wg_tile_n=32, sg_tile_m=8, sg_tile_n=16, sync_period=2)
    check(*problems([(20, 48, 80), (33, 16, 144)], dtype, "CFC"), arch=arch, tiling=tiling)


def test_no_tiles_at_all():
    check(*problems([(0, 32, 32)]))


def test_the_epilogue_is_applied_to_every_product():
    a, b, out = problems([(3, 32, 32), (9, 32, 64)])
    bias = np.arange(32, dtype=np.float32) - 16
    assert_clean(kernels.grouped_gemm(a, b, out, epilogue=[kernels.BiasAdd(bias), kernels.Relu()]))
    for left, right, result in zip(a, b, out, strict=True):
        assert_close(result, np.maximum(left.astype(float) @ right.astype(float) + bias, 0), 1e-4)


def halves(*shape, order="C"):
    return np.ones(shape, np.float16, order)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"a": [halves(8, 8)]}, "have 1, 2 and 2 matrices"),
        ({"a": [], "b": [], "out": []}, "from 1 up"),
        ({"a": halves(2, 8)}, r"a\[0\] must be a matrix"),
        ({"b": [halves(8, 8), halves(9, 8)]}, r"a\[1\] is \(8, 8\) and b\[1\] is \(9, 8\)"),
        ({"b": [halves(8, 8), halves(8, 8, order="F")]}, "all row-major or all column-major"),
        ({"out": [halves(8, 8), halves(8, 9)]}, r"out\[1\] must have shape"),
        ({"out": [halves(8, 8)] * 2}, r"out\[1\] overlaps out\[0\]"),
        ({"out": [halves(8, 8), blank((8, 8), xe.fp32)]}, "one type, not fp16 and fp32"),
    ],
)
def test_refusals(changes, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        kernels.grouped_gemm(**{name: halves(2, 8, 8) for name in ("a", "b", "out")} | changes)
