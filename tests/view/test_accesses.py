"""Accesses, messages and payloads are drawn where they really went."""

import numpy as np
import pytest

import xesim as xe
from tests.view.reading import cells, grids, texts
from tests.view.samples import clipped_load


def numbered(rows, columns, dtype=np.float16):
    return np.arange(rows * columns).reshape(rows, columns).astype(dtype)


def test_a_clipped_load():
    picture = clipped_load().draw()
    memory, registers = grids(picture)
    for row, column in cells(range(4, 10), range(8, 20)):
        assert memory.label(row, column) == str(32 * row + column)
    assert memory.where("clipped") == cells(range(4, 12), range(8, 24)) - cells(range(10), range(20))
    assert memory.where("pitch padding") == cells([3], range(20, 25)) | cells(range(4, 10), [24])
    assert registers.labels[0].tolist() == [str(each) for each in (*range(136, 144), *range(168, 176))]
    assert {registers.label(*at) for at in registers.where("clipped")} == {"0"}
    assert len(registers.where("clipped")) == 16 * 8 - 12 * 6
    assert "20 wide, 10 high, pitch 32" in texts(picture)


@pytest.mark.parametrize(
    ("msg_type", "reg_layout", "order"),
    [
        ("block_2d", "tiled", "C"),
        ("block_2d", "vnni_tiled", "C"),
        ("block_2d", "transpose_tiled", "C"),
        ("block_2d", "vnni_tiled", "F"),
        ("block_2d", "tiled", "F"),
        ("unaligned_2d", "tiled", "C"),
    ],
)
def test_each_drawn_value_lies_where_it_does_in_memory(msg_type, reg_layout, order):
    a = np.asarray(numbered(32, 64), order=order)
    desc = xe.TileDesc(32, 16, 16, 16, reg_layout)
    tile = xe.Tile(xe.fp16, desc)
    memory, registers = grids(xe.tile_load(tile, xe.MemPayload(xe.MemDesc(a, x=16, y=8), desc, msg_type)).draw())
    for row, column in cells(range(8, 24), range(16, 48)):
        assert memory.label(*(row, column)[:: 1 if order == "C" else -1]) == str(64 * row + column)
    assert np.count_nonzero(memory.labels) == 512
    assert (registers.labels.astype(int).ravel() == tile.reg.numpy()).all()


def test_each_message_of_a_store_has_its_own_footprint():
    out, desc = np.zeros((32, 32), np.float32), xe.TileDesc(16, 16, 16, 16)
    tile = xe.Tile.from_numpy(numbered(16, 16, np.float32), desc)
    memory, _ = grids(xe.tile_store(tile, xe.MemPayload(xe.MemDesc(out), desc, "block_2d")).draw())
    first, second = set(memory.colours[:8, :16].flat), set(memory.colours[8:16, :16].flat)
    assert len(first) == len(second) == 1
    assert first != second


def test_zoom_goes_by_the_numbers_on_the_axes():
    assert grids(clipped_load().draw(zoom=np.s_[5:6, 10:12]))[0].labels.tolist() == [["170", "171"]]


def test_a_tile_wider_than_the_pitch():
    out, desc = np.zeros((6, 13), np.float32), xe.TileDesc(16, 4, 16, 4)
    payload = xe.MemPayload(xe.MemDesc(out, y=1, alignment=1), desc, "unaligned_2d")
    memory, _ = grids(xe.tile_store(xe.Tile.from_numpy(numbered(4, 16, np.float32), desc), payload).draw())
    assert memory.first == (0, 0)
    assert (memory.labels[1:5, :13].astype(int) == numbered(4, 16)[:, :13]).all()
    assert memory.where("masked") == cells(range(1, 5), range(13, 16))


def test_a_1d_block_runs_on_into_the_next_row():
    a, desc = numbered(4, 40, np.float32), xe.TileDesc(32, 1, 32, 1)
    with xe.immediate(check="off"):
        memory, _ = grids(xe.tile_load(xe.Tile(xe.fp32, desc), xe.MemPayload(xe.MemDesc(a, x=24, y=1), desc)).draw())
    assert [memory.label(1, 39), memory.label(2, 0), memory.label(2, 15)] == ["79", "80", "95"]


def test_masked_lanes():
    out, desc = np.zeros((6, 16), np.float32), xe.TileDesc(16, 8, 16, 8)
    access = xe.tile_store(xe.Tile(xe.fp32, desc, 1.0), xe.MemPayload(xe.MemDesc(out), desc, "atomic_add"))
    assert grids(access.draw())[1].where("masked") == cells([6, 7], range(16))


@pytest.mark.parametrize("rows", [1, 8])
def test_a_prefetch(rows):
    payload = xe.PrefetchPayload(xe.MemDesc(numbered(32, 128), x=32, y=4), xe.TileDesc(32, rows, 16, rows))
    (memory,) = grids(xe.tile_prefetch(payload).draw())
    reached = np.argwhere(memory.colours != memory.colours[0, 0]) + memory.first
    assert set(map(tuple, reached.tolist())) == cells(range(4, 4 + rows), range(32, 64))


def test_a_payloads_path():
    payload = xe.MemPayload(xe.MemDesc(numbered(32, 64), x=16), xe.TileDesc(16, 16, 16, 16, "transpose_tiled"))
    payload.update_tdesc(32)
    payload.update_tdesc(24, "y_dir")
    lines = [line.split() for line in str(payload.draw()).splitlines()]
    assert lines[-3:] == [["0", "16", "0"], ["1", "48", "0"], ["2", "48", "24"]]
    assert "outside the surface" in texts(payload.draw())


def test_a_2d_message_pads_its_rows():
    with xe.immediate(check="off") as history:
        xe.load_2d(xe.TDesc(numbered(8, 32, np.float32), 128, 8, 128, 4, 1, 6, 2))
    memory, registers = grids(history.messages[0].draw())
    assert [memory.label(1, 4), memory.label(1, 9), memory.label(2, 4)] == ["0", "5", "8"]
    assert registers.where("padding") == cells([0], [6, 7, 14, 15])


def gathered(pointer, offsets, **options):
    with xe.immediate(check="off") as history:
        xe.gather(pointer, byte_offsets=np.asarray(offsets, np.int32), **options)
    return history.messages[0]


def test_a_gather_shows_the_lines_that_it_touches():
    message = gathered(np.zeros(1024, np.float32), [0, 8, 4000, 64], pred=np.array([1, 1, 1, 0], bool))
    lines, registers = grids(message.draw())
    assert {lines.labels[at]: at for at in np.ndindex(2, 16) if lines.labels[at]} == {
        "0": (0, 0),
        "1": (0, 2),
        "2": (1, 8),
    }
    assert registers.where("masked") == {(0, 3)}
    assert "byte 3968" in texts(message.draw())


def test_slm_banks():
    with xe.immediate():
        shared = xe.local_memory(1024, xe.fp32)
    (banks,) = grids(xe.view.draw_banks(gathered(shared, np.arange(16) * 64)))
    assert banks.where("bank conflict") == cells(range(16), [0])
    assert banks.labels[:, 0].tolist() == [str(lane) for lane in range(16)]
    padded = xe.view.draw_banks(gathered(shared, np.arange(16) * 68))
    assert not grids(padded)[0].where("bank conflict")
    assert grids(padded)[0].labels.diagonal().tolist() == [str(lane) for lane in range(16)]
    assert "No bank conflict." in texts(padded)


def test_global_memory_has_no_banks():
    with pytest.raises(ValueError, match="only a message to SLM"):
        xe.view.draw_banks(gathered(np.zeros(16, np.float32), [0]))
