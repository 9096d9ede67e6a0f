"""DPAS of narrow and scaled operands, against numpy."""

import numpy as np
import pytest

import xesim as xe
from tests.lang.narrow import PACKED, PRODUCTS, Problem, depth_of, gemm, packed

each_product = pytest.mark.parametrize(("a", "b", "is_scaled"), PRODUCTS, ids=str)


@pytest.fixture(autouse=True)
def _on_xe3p():
    with xe.immediate(arch="cri"):
        yield


def vnni(matrix):
    rows = 4 // matrix.itemsize
    return matrix.reshape(-1, rows, matrix.shape[1]).transpose(0, 2, 1).ravel()


@each_product
def test_one_dpas(a, b, is_scaled):
    problem = Problem(a, b, is_scaled, m=8 if is_scaled else 3, n=16, k=depth_of(a, b))
    left = xe.vector(packed(problem.a, 1)).view(PACKED.get(a, a))
    right = xe.vector(vnni(packed(problem.b, 0))).view(PACKED.get(b, b))
    scales = {"a_scale": problem.a_scale, "b_scale": problem.b_scale} if is_scaled else {}
    assert (xe.dpas(problem.sums, a=left, b=right, **scales).numpy() == problem.expected.ravel()).all()


@each_product
def test_tiles_from_2d_loads_and_the_gpus_that_can_multiply_them(a, b, is_scaled):
    problem = Problem(a, b, is_scaled)
    kernel, *arguments = gemm(a, b, is_scaled, problem)
    run = xe.launch(kernel, *arguments, arch="cri")
    assert (arguments[-1] == problem.expected).all()
    assert not run.findings
    k = len(problem.b)
    assert (run.cost.total.dpas, run.cost.total.flops) == (2 * 4 * k // depth_of(a, b), 2 * 16 * 64 * k)
    broken = {"dpas-narrow-arch"} if a.is_float and a.bits < 16 else set()
    broken |= {"dpas-scaled-arch"} if is_scaled else set()
    verdicts = run.portability()
    assert [{each.rule for each in verdicts[name]} for name in ("pvc", "bmg", "lnl", "ptl")] == [broken] * 4


@pytest.mark.parametrize("debug", [False, True])
def test_the_scales_of_a_tail(debug):
    problem = Problem(xe.e2m1, xe.e2m1, True, m=24, k=128)
    kernel, *arguments = gemm(xe.e2m1, xe.e2m1, True, problem, block_rows=16)
    xe.launch(kernel, *arguments, arch="cri", debug=debug, allow=["block1d-vector-size"])
    assert (arguments[-1] == problem.expected).all()


def test_sums_in_bf16_are_rounded_after_each_dpas():
    problem = Problem(xe.e4m3, xe.e4m3, True, m=8, n=16, k=64)
    sums = xe.Tile(xe.bf16, xe.TileDesc(16, 8, 16, 8), 0)
    a = xe.Tile.from_numpy(problem.a, xe.TileDesc(64, 8, 32, 8))
    b = xe.Tile.from_numpy(problem.b, xe.TileDesc(16, 64, 16, 32, "vnni_tiled"))
    xe.tile_mma(sums, sums, a=a, b=b, a_scale=problem.a_scale)
    left, expected = problem.a.astype(float) * problem.a_scale.astype(float).repeat(32, 1), np.zeros((8, 16))
    for part in (slice(32), slice(32, 64)):
        expected = (expected + left[:, part] @ problem.b[part].astype(float)).astype(xe.bf16.dtype).astype(float)
    assert (sums.numpy().astype(float) == expected).all()


def test_scales_at_their_limits():
    of_rows = np.array([0, 1, 100, 127, 200, 253, 254, 255], np.uint8).view(xe.e8m0.dtype)
    of_columns = np.tile(of_rows, 2)
    for element in (0.0, 2.0**-9, 448.0):
        a, b = xe.full(8 * 32, element, xe.e4m3), xe.full(32 * 16, 2.0**-6, xe.e4m3)
        with np.errstate(over="ignore"):
            wanted = (element / 2 * np.outer(of_rows.astype(float), of_columns.astype(float))).astype(np.float32)
        product = xe.dpas(None, a=a, b=b, a_scale=of_rows, b_scale=of_columns)
        np.testing.assert_array_equal(product.numpy().reshape(8, 16), wanted)


def test_packed_b_in_the_wrong_order_is_named():
    @xe.kernel
    def multiply(item, b, out):
        right = xe.Tile(xe.int4x2, xe.TileDesc(16, 32, 16, 32))
        xe.tile_load(right, xe.MemPayload(xe.MemDesc(b), right.desc, "block_2d"))
        xe.store_block(out, xe.dpas(None, a=xe.zeros(32, xe.int4x2), b=right.reg))

    [finding] = xe.launch(multiply, np.zeros((32, 64), np.uint8), np.zeros(16, np.int32), check="report").findings
    assert 'TileDesc(16, 32, 16, 32, "vnni_tiled")' in finding.hint


def test_an_undefined_scale_spoils_its_own_column():
    @xe.kernel
    def multiply(item, out, columns: xe.Const[int]):
        scales = xe.empty((2, 16), xe.e8m0)
        scales[0], scales[1, :15] = 1.0, 1.0
        product = xe.dpas(None, a=xe.zeros(256, xe.e2m1x2), b=xe.zeros(512, xe.e2m1x2), b_scale=scales)
        xe.store_block(out, product.reshape(8, 16)[:, columns - 8 : columns])

    for columns, rules in ((15, []), (16, ["register-uninitialized"])):
        run = xe.launch(multiply, np.zeros(64, np.float32), columns, arch="cri", check="report")
        assert [each.rule for each in run.findings] == rules


def product(a=(256, xe.e4m3), b=(512, xe.e4m3), acc=None, **scales):
    scales = {name: xe.full(shape, 1, dtype) for name, (shape, dtype) in scales.items()}
    return xe.dpas(acc and xe.zeros(*acc), a=xe.zeros(*a), b=xe.zeros(*b), **scales)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"b": (512, xe.e2m1x2)}, "does not multiply e4m3 by e2m1x2"),
        ({"a": (64, xe.int4), "b": (1024, xe.int4)}, "two to a byte, as xe.pack gives them"),
        ({"acc": (128, xe.fp16)}, "make the accumulator fp32 or bf16, not fp16"),
        ({"a": (16, xe.int4x2), "b": (512, xe.int4x2)}, r"K is 64 for int4x2; make a \(32\)"),
        ({"a": (128, xe.e4m3), "a_scale": (4, xe.e8m0)}, "a has 4 rows; for a scaled DPAS give it 8"),
        ({"a_scale": (8, xe.uint8)}, "a_scale is uint8; make it e8m0"),
        ({"a": (256, xe.int8), "b": (512, xe.int8), "a_scale": (8, xe.e8m0)}, "does not scale int8"),
        ({"a": (256, xe.e2m1x2), "b": (512, xe.e2m1x2), "b_scale": ((16, 2), xe.e8m0)}, r"\(2, 16\), not \(16, 2\)"),
    ],
)
def test_misuse(given, complaint):
    with pytest.raises(xe.ConfigError, match=complaint):
        product(**given)
