"""`dpas` and `tile_mma` against numpy. Small whole numbers make every product and sum exact."""

import numpy as np
import pytest

import xesim as xe

PAIRS = [(xe.fp16,) * 2, (xe.bf16,) * 2, (xe.tf32,) * 2, (xe.int8,) * 2, (xe.uint8, xe.int8), (xe.uint8,) * 2]


def whole(rng, shape, dtype):
    least, most = (-8, 8) if dtype.is_float else dtype.limits
    return rng.integers(least, most, shape, endpoint=True).astype(dtype.dtype)


def tile_of(matrix, dtype, desc):
    tile = xe.Tile(dtype, desc)
    tile.matrix = xe.vector(matrix, dtype)
    return tile


def vnni(b):
    rows = 4 // b.itemsize
    return b.reshape(-1, rows, b.shape[1]).transpose(0, 2, 1).ravel()


def on_each_arch(pairs):
    cases = [(*pair, arch, n) for pair in pairs for arch, n in (("pvc", 16), ("dg2", 8))]
    return pytest.mark.parametrize(
        ("a_type", "b_type", "arch", "n"), [c for c in cases if c[::2] != (xe.tf32, "dg2")], ids=str
    )


@on_each_arch(PAIRS)
@pytest.mark.parametrize("m", [1, 5, 8])
def test_dpas(a_type, b_type, arch, n, m):
    rng, k = np.random.default_rng(m), 32 // a_type.itemsize
    a, b = whole(rng, (m, k), a_type), whole(rng, (k, n), b_type)
    acc = rng.integers(-99, 99, (m, n)).astype(np.float32 if a_type.is_float else np.int32)
    with xe.immediate(arch=arch):
        factors = {"a": xe.vector(a, a_type), "b": xe.vector(vnni(b), b_type)}
        product, total = xe.dpas(None, **factors).numpy(), xe.dpas(acc, **factors).numpy()
    expected = a.astype(float) @ b.astype(float)
    assert (product.reshape(m, n) == expected).all()
    assert (total.reshape(m, n) == expected + acc).all()


def test_integer_sums_wrap():
    ones = np.ones(32 * 16, np.int8)
    total = xe.dpas(np.full(16, 2**31 - 1, np.int32), a=ones[:32], b=ones)
    assert (total.numpy() == -(2**31) + 31).all()


def test_tf32_ignores_the_low_bits():
    a, b = np.zeros(8, np.float32), np.ones(8 * 16, np.float32)
    a[0] = 1 + 2**-10 + 2**-11 + 2**-12
    assert (xe.dpas(None, a=xe.vector(a).view(xe.tf32), b=xe.vector(b, xe.tf32)).numpy() == 1 + 2**-10).all()


@on_each_arch([*PAIRS, (xe.fp32,) * 2])
@pytest.mark.parametrize(("m", "block_m"), [(8, 8), (32, 16), (40, 16)])
def test_tile_mma(a_type, b_type, arch, n, m, block_m):
    rng, k, is_fpu = np.random.default_rng(m), 32 // a_type.itemsize, a_type is xe.fp32
    a, b = whole(rng, (m, 3 * k), a_type), whole(rng, (3 * k, 2 * n), b_type)
    start = rng.integers(-99, 99, (m, 2 * n)).astype(np.float32 if a_type.is_float else np.int32)
    with xe.immediate(arch=arch):
        src = xe.Tile.from_numpy(start, xe.TileDesc(2 * n, m, n, block_m))
        dst = xe.Tile(src.dtype, src.desc)
        a_tile = tile_of(a, a_type, xe.TileDesc(3 * k, m, k, block_m, "transpose_tiled" if is_fpu else "tiled"))
        b_tile = tile_of(b, b_type, xe.TileDesc(2 * n, 3 * k, n, k, "tiled" if is_fpu else "vnni_tiled"))
        xe.tile_mma(dst, src, a=a_tile, b=b_tile, engine="fpu" if is_fpu else "xmx")
        assert (dst.numpy() == start + a.astype(float) @ b.astype(float)).all()
        assert (src.numpy() == start).all()


@pytest.mark.parametrize(("src_type", "dst_type", "expected"), [(xe.fp16, xe.fp16, 2048), (xe.fp16, xe.fp32, 2050)])
def test_a_16_bit_destination_is_rounded_after_each_dpas(src_type, dst_type, expected):
    a = np.zeros((8, 32), np.float16)
    a[:, 0] = a[:, 16] = 1  # each DPAS adds 1, which is half of fp16's spacing at 2048
    desc = xe.TileDesc(16, 8, 16, 8)
    dst, b = xe.Tile(dst_type, desc), xe.Tile(xe.fp16, xe.TileDesc(16, 32, 16, 16, "vnni_tiled"), 1)
    xe.tile_mma(dst, xe.Tile(src_type, desc, 2048), a=xe.Tile.from_numpy(a, xe.TileDesc(32, 8, 16, 8)), b=b)
    assert (dst.numpy() == expected).all()


@pytest.mark.parametrize(
    ("a", "b", "acc", "reason"),
    [
        ((xe.fp16, 16, 8), (xe.bf16, 16), xe.fp32, "dpas-operand-types"),
        ((xe.int8, 32, 8), (xe.int8, 16), xe.fp32, "dpas-accumulator-type"),
        ((xe.fp16, 8, 8), (xe.fp16, 16), xe.fp32, "dpas-k"),
        ((xe.fp16, 16, 4), (xe.fp16, 16), xe.fp32, "dpas-repeat-count"),
        ((xe.fp16, 16, 8), (xe.fp16, 32), xe.fp32, "dpas-n"),
    ],
)
def test_what_dpas_cannot_do_is_refused(a, b, acc, reason):
    (a_type, k, m), (b_type, n) = a, b
    total = xe.Tile(acc, xe.TileDesc(n, m, n, m), 0)
    a, b = xe.Tile(a_type, xe.TileDesc(k, m, k, m), 0), xe.Tile(b_type, xe.TileDesc(n, k, n, k, "vnni_tiled"), 0)
    with pytest.raises(xe.ConfigError, match=reason):
        xe.tile_mma(total, total, a=a, b=b)
