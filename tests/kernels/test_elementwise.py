"""Reductions, broadcasts and conversions of tiles, against numpy."""

import numpy as np
import pytest

import xesim as xe

DESCS = [
    xe.TileDesc(32, 16, 16, 8),
    xe.TileDesc(24, 13, 8, 5),
    xe.TileDesc(48, 1, 16, 1),
    xe.TileDesc(32, 12, 16, 8, "vnni_tiled"),
    xe.TileDesc(16, 8, 8, 4, "transpose_tiled"),
    xe.TileDesc(16, 6, 16, 6, "linear"),
]
each_desc = pytest.mark.parametrize("desc", DESCS, ids=str)


def matrix_for(desc, dtype=np.float16):
    return np.random.default_rng(1).choice([-2, -1, 1, 1, 1, 2], (desc.tile_size_y, desc.tile_size_x)).astype(dtype)


@each_desc
@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
def test_tile_reduce(desc, op):
    matrix = matrix_for(desc)
    for dim in (0, 1):
        result = xe.tile_reduce(xe.Tile.from_numpy(matrix, desc), op, dim, dtype_acc=xe.fp32)
        assert result.dtype is xe.fp32
        assert np.array_equal(result.numpy(), getattr(matrix.astype(float), op)(dim))


def test_tile_reduce_sums_in_dtype_acc_and_gives_dtype_out():
    tile = xe.Tile(xe.int8, DESCS[0], 100)
    assert (xe.tile_reduce(tile, "sum", 1, dtype_acc=xe.int32, dtype_out=xe.fp16).numpy() == np.float16(3200)).all()
    assert (xe.tile_reduce(tile, "sum", 1).numpy() == np.array(3200).astype(np.int8)).all()


@each_desc
@pytest.mark.parametrize("dim", [0, 1])
def test_tile_broadcast(desc, dim):
    tile = xe.Tile(xe.fp16, desc)
    values = np.arange((desc.tile_size_x, desc.tile_size_y)[dim], dtype=np.float16)
    tile.reg = xe.tile_broadcast(tile, values, dim)
    assert (tile.numpy() == np.expand_dims(values, dim)).all()


@each_desc
@pytest.mark.parametrize(
    ("op", "ufunc"), {"plus": np.add, "minus": np.subtract, "mul": np.multiply, "div": np.divide}.items()
)
def test_tile_broadcast_op(desc, op, ufunc):
    matrix, values = matrix_for(desc), np.arange(1, desc.tile_size_y + 1, dtype=np.float32)
    tile = xe.Tile.from_numpy(matrix, desc)
    xe.tile_broadcast_op(tile, values, op)
    assert np.array_equal(tile.numpy(), ufunc(matrix, values[:, None]).astype(np.float16))


@pytest.mark.parametrize(
    ("given", "source", "target", "scale", "expected"),
    [
        ([0.5, 1.5, -2.5, 300], xe.fp32, xe.int8, None, [0, 2, -2, 127]),
        ([-1, 2.6, 255.5, np.nan], xe.fp16, xe.uint8, None, [0, 3, 255, 0]),
        ([1, 3, 5, -1000], xe.int32, xe.int8, 0.5, [0, 2, 2, -128]),
        ([1, 127, 128, -129], xe.int32, xe.int8, None, [1, 127, -128, 127]),
        ([1, 257, 259, -0.5], xe.fp32, xe.bf16, None, [1, 256, 260, -0.5]),
    ],
)
def test_elemwise_cvt(given, source, target, scale, expected):
    desc = xe.TileDesc(4, 1, 4, 1)
    dst = xe.Tile(target, desc)
    xe.elemwise_cvt(dst, xe.Tile.from_numpy(np.array([given], source.dtype), desc), scale)
    assert dst.numpy().astype(float).tolist() == [expected]


def test_mismatched_sizes_are_refused():
    tile = xe.Tile(xe.fp32, DESCS[0], 0)
    with pytest.raises(xe.ConfigError, match="give 16 values"):
        xe.tile_broadcast(tile, np.zeros(32, np.float32), 1)
    with pytest.raises(xe.ConfigError, match="same tile and block sizes"):
        xe.elemwise_cvt(xe.Tile(xe.fp16, DESCS[1]), tile)
    with pytest.raises(xe.ConfigError, match="make dim 0"):
        xe.tile_reduce(tile, "sum", 2)
