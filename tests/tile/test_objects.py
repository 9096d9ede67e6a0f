"""Tiles, descriptors and payloads as objects, and immediate mode."""

import numpy as np
import pytest

import xesim as xe

DESC = xe.TileDesc(32, 6, 16, 4)
MATRIX = np.arange(6 * 32, dtype=np.float16).reshape(6, 32)


def test_a_tiles_registers_and_blocks_are_live_views():
    tile = xe.Tile.from_numpy(MATRIX, DESC)
    registers, tail = tile.reg, tile.block(1, 1)
    assert tail.numpy().tolist() == MATRIX[4:, 16:].ravel().tolist()
    tile.reg = xe.full(192, 1, xe.fp16)
    tail += 1
    assert (tile.numpy().sum(), tile.numpy()[4:, 16:].sum(), registers.sum().numpy()) == (224, 64, 224)


def test_a_block_may_be_chosen_at_run_time(launch):
    @xe.kernel
    def pick(item, i, j):
        tile = xe.Tile.from_numpy(MATRIX, DESC)
        xe.probe("blocks", xe.concatenate([tile.block(i, j), tile.block(1, j)]))

    assert launch(pick, 0, 1).probes["blocks"][0].value.tolist() == MATRIX[:, 16:].ravel().tolist()
    for outside in ((1, 0), (0, 2)):
        with pytest.raises(xe.KernelError, match="grf-out-of-range"):
            launch(pick, *outside)


def test_a_payload_remembers_its_path():
    payload = xe.MemPayload(xe.MemDesc(MATRIX.T, x=1, y=4), DESC)
    payload.update_tdesc(8)
    twin = payload.copy()
    twin.update_tdesc(-1, "y_dir")
    assert (payload.path, twin.path) == ([(4, 1), (12, 1)], [(4, 1), (12, 1), (12, 0)])


def test_a_misaligned_block_names_the_update_that_put_it_there(launch):
    @xe.kernel
    def walk(item, matrix, steps):
        payload = xe.MemPayload(xe.MemDesc(matrix), DESC)
        for step in steps:
            payload.update_tdesc(step)
        xe.tile_load(xe.Tile(xe.fp16, DESC), payload)

    (finding,) = launch(walk, MATRIX, (15, 2), check="report").findings
    assert finding.message == f"x is at byte 34, after update_tdesc(15) on line {finding.line - 1}"
    assert not launch(walk, MATRIX, (15, 1)).findings


def test_assigning_registers_and_copy_both_copy():
    source, tile = xe.zeros(192, xe.fp16), xe.Tile(np.float16, DESC)
    tile.reg = source
    twin = tile.copy()
    source += 1
    twin.reg += 2
    assert (tile.numpy().max(), twin.numpy().min()) == (0, 2)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda tile: setattr(tile, "reg", xe.zeros(192)), TypeError, "fp32 cannot be assigned to a vector of fp16"),
        (lambda tile: setattr(tile, "reg", xe.zeros(96, xe.fp16)), ValueError, "96 elements cannot be assigned"),
        (lambda tile: setattr(tile, "regs", 0), AttributeError, "regs"),
        (lambda tile: tile.block(2, 0), IndexError, r"no block \(2, 0\)"),
        (lambda tile: xe.Tile(DESC, xe.fp16), TypeError, "a type and then a TileDesc"),
        (lambda tile: xe.Tile.from_numpy(MATRIX.T, DESC), ValueError, "6 rows of 32"),
        (lambda tile: xe.MemPayload(MATRIX, DESC), TypeError, "takes a MemDesc and a TileDesc"),
        (
            lambda tile: xe.tile_load(xe.MemPayload(xe.MemDesc(MATRIX), DESC), tile),
            TypeError,
            "a Tile and a MemPayload",
        ),
        (
            lambda tile: xe.tile_load(tile, xe.MemPayload(xe.MemDesc(np.zeros((6, 32))), DESC)),
            xe.ConfigError,
            "holds fp16",
        ),
        (lambda tile: xe.MemPayload(xe.MemDesc(MATRIX), DESC).update_tdesc(1, "z_dir"), xe.ConfigError, "x_dir, y_dir"),
        (lambda tile: xe.MemPayload(xe.MemDesc(MATRIX), DESC).update_tdesc(1.5), TypeError, "must be an integer"),
        (
            lambda tile: xe.MemPayload(xe.MemDesc(MATRIX), DESC).init(xe.MemDesc(MATRIX.T)),
            xe.ConfigError,
            "cannot change",
        ),
        (lambda tile: xe.MemPayload(xe.MemDesc(MATRIX), DESC).num_channel, AttributeError, "no constant 'num_channel'"),
        (lambda tile: xe.MemDesc(xe.Pointer(MATRIX) + 0), xe.ConfigError, "give width, height and pitch"),
        (lambda tile: xe.MemDesc(xe.Pointer(MATRIX).cast(xe.int16)), xe.ConfigError, "give width, height and pitch"),
        (lambda tile: xe.MemDesc(MATRIX[::2, ::2]), xe.ConfigError, "with a unit stride"),
        (lambda tile: xe.MemDesc(np.zeros((2, 2, 2))), xe.ConfigError, "1-D or 2-D"),
        (lambda tile: xe.MemDesc(MATRIX, layout="col_major"), xe.ConfigError, "this array is row_major"),
    ],
)
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(xe.Tile(xe.fp16, DESC, 0))


@pytest.mark.parametrize(
    ("array", "sizes", "surface"),
    [
        (MATRIX, (), (32, 6, 32, "row_major")),
        (MATRIX[::2, 8:], (), (24, 3, 64, "row_major")),
        (MATRIX.T, (), (6, 32, 32, "col_major")),
        (MATRIX[1], (), (32, 1, 32, "row_major")),
        (MATRIX, (20,), (20, 6, 32, "row_major")),
        (MATRIX.T, (32, 6, 32), (32, 6, 32, "row_major")),
    ],
)
def test_a_surface_defaults_from_its_array(launch, array, sizes, surface):
    @xe.kernel
    def describe(item, array):
        desc = xe.MemDesc(array, *sizes, x=1).moved(x=2, y=-1)
        xe.probe(desc.layout, xe.vector([desc.width, desc.height, desc.pitch, desc.x, desc.y]))

    assert launch(describe, array).probes[surface[3]][0].value.tolist() == [*surface[:3], 3, -1]


def test_a_descriptor_is_frozen():
    for frozen, name in ((xe.MemDesc(MATRIX), "x"), (DESC, "tile_size_x")):
        with pytest.raises(AttributeError):
            setattr(frozen, name, 1)


def test_init_starts_a_payload_again():
    payload, tile = xe.MemPayload(xe.MemDesc(np.zeros_like(MATRIX)), DESC), xe.Tile(xe.fp16, DESC)
    payload.update_tdesc(16)
    payload.init(xe.MemDesc(MATRIX))
    xe.tile_load(tile, payload)
    assert (tile.numpy() == MATRIX).all()


def past_the_end():
    desc = xe.TileDesc(32, 1, 32, 1)
    return xe.tile_load(xe.Tile(xe.fp16, desc), xe.MemPayload(xe.MemDesc(MATRIX, y=6), desc))


def test_in_immediate_mode_a_finding_is_a_warning_and_is_on_the_access():
    with pytest.warns(xe.FindingWarning, match="global-out-of-bounds") as caught:
        access = past_the_end()
    assert [each.message.finding for each in caught] == access.findings
    assert caught[0].filename == __file__


def test_immediate_takes_the_options_of_launch():
    with xe.immediate(check="raise"), pytest.raises(xe.KernelError, match="global-out-of-bounds"):
        past_the_end()
    for options in ({"check": "off"}, {"allow": ["global-out-of-bounds"]}):
        with xe.immediate(**options):
            assert not past_the_end().findings


def test_immediate_starts_fresh_slm():
    for _ in range(2):
        with xe.immediate():
            slm = xe.local_memory(4, xe.fp32)
            assert np.isnan(slm.numpy()).all()
            xe.store_block(slm, xe.zeros(4))
            assert not slm.numpy().any()


def test_skipping_draws_equals_making_them():
    ahead, stepped = (xe.DropoutFwd(80, 5, 1, 2**32 - 3, 2**31, 2.0) for _ in range(2))
    ahead.skip(3)
    results = [stepped.process(xe.arange(80, xe.fp32)).numpy() for _ in range(4)]
    assert (ahead.process(xe.arange(80, xe.fp32)).numpy() == results[3]).all()
    assert (results[2] != results[3]).any()
