"""The building blocks in a user's own kernels, and the kernels in a user's own model."""

import attrs
import numpy as np
import pytest
from xesim.kernels import BiasAdd, Gelu, GemmTiling, GroupGemm, Matrix, Relu, ResidualAdd, group_reduce, store_product

import xesim as xe
from tests.kernels.data import ARCHS, assert_clean, blank, random
from xesim import kernels

TILING = GemmTiling(wg_tile_m=16, wg_tile_n=128, sg_tile_m=16, sg_tile_n=32, k_stride=16)


@xe.kernel
def two_layers(item, x, w1, hidden, w2, out, multiply, activation):
    """A work-group has whole rows, so after a barrier it can read the first layer's result back."""
    y = item.get_group(0) * TILING.wg_tile_m
    store_product(multiply(item, x, w1, 0, y), hidden, *multiply.corner(item, 0, y), activation)
    xe.barrier()
    store_product(multiply(item, hidden, w2, 0, y), out, *multiply.corner(item, 0, y))


@xe.kernel
def product_and_softmax(item, a, b, out, multiply):
    y = item.get_group(0) * TILING.wg_tile_m
    acc = multiply(item, a, b, 0, y)
    xe.tile_broadcast_op(acc, group_reduce(item, xe.tile_reduce(acc, "max", 1), "max", 4), "minus")
    acc.reg = xe.exp(acc.reg)
    xe.tile_broadcast_op(acc, group_reduce(item, xe.tile_reduce(acc, "sum", 1), "sum", 4), "div")
    store_product(acc, out, *multiply.corner(item, 0, y))


@pytest.mark.parametrize(("arch", "through_slm"), [("pvc", False), ("bmg", True), ("dg2", False)])
def test_two_layers_in_one_kernel(arch, through_slm):
    rng = np.random.default_rng(0)
    x, w1, bias, w2 = (rng.integers(-2, 3, shape).astype(np.float16) for shape in ((37, 48), (48, 96), 96, (96, 40)))
    hidden, out = blank((37, 96), xe.fp16), blank((37, 40), xe.fp32)
    matrices = [Matrix.of(each, arch) for each in (x, w1, hidden, w2, out)]
    multiply, activation = GroupGemm(TILING, arch, through_slm=through_slm), (BiasAdd(bias).bound(hidden, arch), Relu())
    assert_clean(
        xe.launch(two_layers, *matrices, multiply, activation, groups=(3, 1), threads=TILING.threads, arch=arch)
    )
    assert np.array_equal(out, np.maximum(x.astype(float) @ w1 + bias, 0) @ w2)


@pytest.mark.parametrize("arch", ARCHS)
def test_a_product_with_a_softmax_across_its_threads(arch):
    rng = np.random.default_rng(0)
    a, b, out = random(rng, (20, 32), xe.bf16), random(rng, (32, 128), xe.bf16), blank((20, 128), xe.fp32)
    matrices = [Matrix.of(each, arch) for each in (a, b, out)]
    assert_clean(
        xe.launch(product_and_softmax, *matrices, GroupGemm(TILING, arch), groups=(2, 1), threads=4, arch=arch)
    )
    np.testing.assert_allclose(out, kernels.softmax_reference(a.astype(float) @ b.astype(float)), rtol=1e-4)


def test_group_reduce_in_a_loop():
    @xe.kernel
    def sums(item, out):
        for turn in range(out.shape[0]):
            total = group_reduce(item, item.get_local_id(0) * turn, "sum", 5)
            xe.store_block(out + turn * 5 + item.get_local_id(0), total)

    out = blank((4, 5), xe.int32)
    assert_clean(xe.launch(sums, out, threads=5, schedule=1))
    assert (out.T == [0, 10, 20, 30]).all()


def test_a_load_that_would_overrun_its_tile_is_refused():
    with pytest.raises(xe.ConfigError, match="not whole messages"):
        Matrix.of(np.ones((9, 9), np.float16)).load(3, 8, 0, 0)


def test_an_epilogue_of_ones_own():
    @attrs.frozen
    class LowerTriangle(kernels.EpilogueOp):
        fill: float

        def __call__(self, values, x, y):
            rows, columns = values.shape
            return xe.where(xe.arange(columns) + x <= xe.arange(rows).reshape(rows, 1) + y, values, self.fill)

    a, out = np.ones((40, 40), np.float16), blank((40, 40), xe.fp32)
    assert_clean(kernels.gemm(a, a, out, epilogue=[LowerTriangle(-1.0)]))
    assert np.array_equal(out, np.where(np.tri(40), 40, -1))


@pytest.mark.slow
def test_a_gpt2_block():
    tokens, width, heads, rng = 128, 768, 12, np.random.default_rng(0)

    def normal(*shape, deviation=0.02, mean=0.0):
        return rng.normal(mean, deviation, shape).astype(np.float16)

    x = normal(tokens, width, deviation=1)
    norms = [(normal(width, mean=1), normal(width)) for _ in range(2)]
    layers = [
        (normal(k * width, n * width, deviation=0.04), normal(n * width)) for k, n in ((1, 3), (1, 1), (1, 4), (4, 1))
    ]

    def split(matrix):
        return matrix.reshape(tokens, -1, heads, width // heads).transpose(1, 2, 0, 3)

    def norm(values, index):
        out = blank(values.shape, xe.fp16)
        assert_clean(kernels.layer_norm(values, *norms[index], out))
        return out

    def dense(values, index, *after):
        weights, bias = layers[index]
        out = blank((tokens, len(bias)), xe.fp16)
        assert_clean(kernels.gemm(values, weights, out, epilogue=[BiasAdd(bias), *after]))
        return out

    mixed = blank(x.shape, xe.fp16)
    assert_clean(kernels.attention(*split(dense(norm(x, 0), 0)), *split(mixed), causal=True))
    middle = dense(mixed, 1, ResidualAdd(x))
    actual = dense(dense(norm(middle, 1), 2, Gelu()), 3, ResidualAdd(middle))

    def numpy_norm(values, index):
        gamma, beta = norms[index]
        return (values - values.mean(1, keepdims=True)) / np.sqrt(values.var(1, keepdims=True) + 1e-5) * gamma + beta

    def numpy_dense(values, index):
        return values @ layers[index][0].astype(float) + layers[index][1]

    q, k, v = split(numpy_dense(numpy_norm(x.astype(float), 0), 0))
    weights = np.exp(q @ k.swapaxes(1, 2) / 8) * np.tri(tokens)
    middle = x + numpy_dense((weights / weights.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape), 1)
    h = numpy_dense(numpy_norm(middle, 1), 2)
    expected = middle + numpy_dense(h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3))), 3)
    # Eight roundings to fp16 lie on the way, each of at most 2**-11, and no layer has a gain much above 1.
    assert np.linalg.norm(actual - expected) < 8 * 2**-11 * np.linalg.norm(expected)
    assert abs(actual - expected).max() < 8 * 2**-11 * abs(expected).max()
