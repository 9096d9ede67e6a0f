"""Tiles, descriptors and cooperative splits show the right element in each cell."""

import numpy as np
import pytest

import xesim as xe
from tests.view.reading import cells, grids, texts


def test_vnni_layout_with_a_tail():
    matrix, registers = grids(xe.TileDesc(16, 6, 8, 4, "vnni_tiled").draw(dtype="fp16"))
    assert matrix.labels[:3, :2].tolist() == [["0", "2"], ["1", "3"], ["16", "18"]]
    assert [matrix.label(0, 8), matrix.label(4, 0), matrix.label(5, 15)] == ["32", "64", "95"]
    assert registers.labels.shape == (3, 32)
    assert registers.labels[1, :3].tolist() == ["0,8", "1,8", "0,9"]
    assert matrix.is_hatched.all(axis=1).tolist() == [False] * 4 + [True] * 2
    assert registers.is_hatched.all(axis=1).tolist() == [False, False, True]


@pytest.mark.parametrize("layout", ["linear", "tiled", "vnni_tiled", "transpose_tiled", "vnni_tiled_col_major"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32])
def test_a_tile_shows_its_values_in_both_orders(layout, dtype):
    values = np.arange(12 * 16).reshape(12, 16).astype(dtype)
    tile = xe.Tile.from_numpy(values, xe.TileDesc(16, 12, 8, 8, layout))
    matrix, registers = grids(tile.draw())
    assert (matrix.labels.astype(int) == values).all()
    assert registers.labels.shape[1] * values.itemsize == 64
    assert (registers.labels.astype(int).ravel() == tile.reg.numpy()).all()


def test_an_undefined_element_is_not_shown_as_a_number():
    tile = xe.Tile(xe.int32, xe.TileDesc(4, 1, 4, 1))
    tile.reg[1:3] = -1
    assert grids(tile.draw())[0].labels.tolist() == [["?", "-1", "-1", "?"]]


def test_registers_are_as_wide_as_the_gpu_has_them():
    assert grids(xe.TileDesc(16, 8, 16, 8).draw(dtype="fp32", arch="dg2"))[1].labels.shape == (16, 8)


def test_a_descriptor_that_cannot_pack_pairs_still_draws():
    assert "of fp32" in str(xe.TileDesc(16, 3, 16, 3, "vnni_tiled").draw())


def test_a_large_tile_aggregates_and_zooms():
    desc = xe.TileDesc(256, 256, 16, 16)
    assert grids(desc.draw())[0].step == (2, 2)
    matrix, registers = grids(desc.draw(zoom=np.s_[16:18, 32:40]))
    assert matrix.label(17, 33) == str(16 * 256 + 2 * 256 + 17)
    assert registers.label((16 * 256 + 2 * 256) // 32, 17) == "17,33"


def test_the_cooperative_split():
    (split,) = grids(xe.CooperativeLoadHelper(xe.TileDesc(32, 4, 16, 4), "row_major", 8).draw())
    assert (split.labels.astype(int) == np.arange(8).reshape(4, 2).repeat(16, axis=1)).all()


def test_a_split_names_the_pieces_that_miss_the_tile_and_what_nobody_loads():
    picture = xe.CooperativeLoadHelper(xe.TileDesc(16, 2, 16, 2), "row_major", 4).draw()
    assert [line.split()[0] for line in texts(picture) if "outside the tile" in line] == ["1", "3"]
    (split,) = grids(xe.CooperativeLoadHelper(xe.TileDesc(33, 1, 33, 1), "row_major", 2).draw())
    assert split.where("loaded by nobody") == cells([0], [32])


def test_a_descriptor_shows_its_dwords():
    picture = xe.TDesc(0x1_0000_0040, 128, 32, 160, -3, 24, 16, 8, 2).draw()
    rows = {line.split()[0]: line.split()[1:] for line in texts(picture) if "0x" in line}
    dwords = [0x40, 1, 127, 31, 159, 0xFFFFFFFD, 24, 0x1070F]
    assert [int(rows[str(at)][0], 16) for at in range(8)] == dwords
    assert rows["5"][-2:] == ["column", "-3"]
    assert {"outside the surface", "pitch padding", "64 wide, 32 high, pitch 80"} <= set(texts(picture))
