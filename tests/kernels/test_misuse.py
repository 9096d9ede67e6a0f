"""What the building blocks say to someone who gets them wrong."""

import numpy as np
import pytest
from xesim.kernels import GemmTiling, GroupGemm, Matrix, store_product

import xesim as xe

MULTIPLY = GroupGemm(GemmTiling(wg_tile_m=16, wg_tile_n=32, sg_tile_m=16, sg_tile_n=16))


def ones(*shape):
    return Matrix.of(np.ones(shape, np.float16))


@xe.kernel
def product(item, a, b, out):
    store_product(MULTIPLY(item, a, b, 0, 0), out, *MULTIPLY.corner(item, 0, 0))


@pytest.mark.parametrize(
    ("rows", "threads", "words"),
    [(32, 1, "threads=tiling.threads"), (32, (2, 2), "threads=tiling.threads"), (48, 2, "a row for each column")],
)
def test_a_launch_that_does_not_suit_the_product(launch, rows, threads, words):
    with pytest.raises(xe.KernelError, match=words):
        launch(product, ones(16, 32), ones(rows, 32), ones(16, 32), threads=threads)


def test_an_array_where_a_matrix_belongs():
    with pytest.raises(TypeError, match=r"Matrix\.of"):
        xe.launch(product, ones(16, 32).base, ones(32, 32), ones(16, 32), threads=2)


def test_a_batch_where_a_matrix_belongs():
    with pytest.raises(xe.ConfigError, match=r"pick one with at"):
        xe.launch(product, ones(2, 16, 32), ones(32, 32), ones(16, 32), threads=2)
    with pytest.raises(IndexError, match="2 axes, not 1"):
        xe.launch(xe.kernel(lambda item, batch: batch.at(0)), ones(2, 2, 16, 32))


def test_tiles_and_vectors_mixed_up():
    tile = xe.Tile(xe.fp32, xe.TileDesc(32, 8, 16, 8), 0)
    with pytest.raises(ValueError, match=r"take \.matrix"):
        tile.reg + xe.zeros((8, 32))
    with pytest.raises(TypeError, match=r"\.reg or its \.matrix"):
        xe.tanh(tile)
    with pytest.raises(TypeError, match="takes a Tile"):
        store_product(tile.matrix, ones(8, 32), 0, 0)


def test_a_fault_inside_a_building_block_is_at_the_line_that_called_it(launch):
    run = launch(product, ones(16, 32), ones(32, 32), ones(16, 32), groups=2, threads=2, check="report")
    (race,) = run.findings
    assert race.file == race.other.file == __file__
    assert race.other.source.startswith("store_product(MULTIPLY")
