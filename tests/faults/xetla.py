"""XeTLA's own defects, and what it accepts silently."""

import numpy as np

import xesim as xe
from tests.faults.pairs import halves, ones, pair

A = ones(32, 32)


def both(base, desc, msg_type, **surface):
    return xe.Tile(base.dtype, desc, 1), xe.MemPayload(xe.MemDesc(base, **surface), desc, msg_type)


@pair("slm-scatter-tail-misplaced", says="rows 4 to 5")
def a_tail_stored_to_slm(item, faulty):
    slm = xe.local_memory((6, 16), xe.fp32)
    xe.tile_store(*both(slm, xe.TileDesc(16, 6, 16, 4 if faulty else 2), "scatter"))  # !


@pair("block-2d-store-count-overflow", ones(16, 64, dtype=np.uint8), says="rows 9 to 12")
def thirteen_rows_of_bytes(item, faulty, a):
    xe.tile_store(*both(a, xe.TileDesc(64, 13, 64, 13 if faulty else 8), "block_2d"))  # !


@pair("message-overruns-block", A)
def a_tail_shorter_than_a_message(item, faulty, a):
    xe.tile_store(*both(a, xe.TileDesc(8, 3 if faulty else 4, 8, 2), "unaligned_2d", alignment=1))  # !


@pair("unaligned-x-check-wrong-unit", lambda: ones(4, 16)[:, :8])
def packed_lanes_at_the_edge(item, faulty, a):
    xe.tile_store(*both(a, xe.TileDesc(16, 4, 16, 4), "unaligned_2d", alignment=8 if faulty else 1))  # !


@pair("unaligned-col-major-wide-lanes", lambda: A.T)
def packed_lanes_down_a_column(item, faulty, a):
    xe.tile_load(*both(a, xe.TileDesc(8, 8, 8, 8), "unaligned_2d", alignment=8 if faulty else 1))  # !


@pair("negative-start-wraps", A)
def a_start_left_of_the_surface(item, faulty, a):
    tile, payload = both(a, xe.TileDesc(16, 2, 16, 2), "atomic_add", x=-1 if faulty else 0)
    payload.update_tdesc(0 if faulty else -1)
    xe.tile_store(tile, payload)  # !


@pair("unaligned-offset-wraps", A)
def a_row_before_the_base(item, faulty, a):
    tile, payload = both(
        a + 32, xe.TileDesc(16, 2, 16, 2), "unaligned_2d", width=32, height=8, pitch=32, y=-1, alignment=1
    )
    xe.tile_store(tile, payload, oob_check=not faulty)  # !


@pair("col-major-load-row-padding", lambda: A.T)
def columns_of_twelve(item, faulty, a):
    xe.tile_load(*both(a, xe.TileDesc(8, 12, 8, 12 if faulty else 8, "transpose_tiled"), "block_2d"))  # !


@pair("slm-block-1d-load-one-row")
def two_rows_by_block_1d(item, faulty):
    slm = xe.local_memory((2, 16), xe.fp32)
    xe.tile_load(*both(slm, xe.TileDesc(16, 2, 16, 2), "block_1d" if faulty else "scatter"))  # !


@pair("store-ignores-reg-layout", halves(32, 32))
def a_packed_tile_stored(item, faulty, a):
    xe.tile_store(*both(a, xe.TileDesc(16, 4, 16, 4, "vnni_tiled" if faulty else "tiled"), "block_2d"))  # !


@pair("store-ignores-col-major", lambda: A.T.copy("F"), A)
def a_store_to_columns(item, faulty, columns, rows):
    xe.tile_store(*both(columns if faulty else rows, xe.TileDesc(8, 8, 8, 8), "block_2d"))  # !


@pair("load-ignores-transpose-tiled")
def a_transposed_tile_from_slm(item, faulty):
    slm = xe.local_memory((8, 8), xe.fp32)
    xe.tile_load(*both(slm, xe.TileDesc(8, 8, 8, 8, "transpose_tiled" if faulty else "tiled"), "scatter"))  # !


@pair("load-ignores-linear", A)
def a_linear_tile_of_two_blocks(item, faulty, a):
    xe.tile_load(*both(a, xe.TileDesc(32, 8, 16, 8, "linear" if faulty else "tiled"), "block_2d"))  # !


@pair("block-1d-address-rounded-down", A)
def a_pair_at_an_odd_column(item, faulty, a):
    xe.tile_store(*both(a, xe.TileDesc(2, 1, 2, 1), "block_1d", x=1, alignment=8 if faulty else 1))  # !


@pair("transposed-load-x-truncated", lambda: halves(32, 32).T)
def halves_transposed_from_an_odd_row(item, faulty, a):
    xe.tile_load(*both(a, xe.TileDesc(16, 16, 16, 16), "block_2d", y=1 if faulty else 2))  # !


@pair("coop-piece-exceeds-tile", threads=2)
def two_pieces_of_24(item, faulty):
    helper = xe.CooperativeLoadHelper(xe.TileDesc(24 if faulty else 32, 1, 8, 1), "row_major", 2)
    helper.get_offset_x(item.get_local_linear_id())  # !
