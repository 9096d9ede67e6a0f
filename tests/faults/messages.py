"""Faults of 1D block, lane and atomic messages, of bounds, and of DPAS."""

import numpy as np

import xesim as xe
from tests.faults.pairs import halves, ones, pair

A = ones(1024)


def lanes(step, count=16):
    return xe.arange(count) * step


@pair("block1d-element-size", halves(64))
def one_half(item, faulty, a):
    xe.load_block(a, 1 if faulty else 2)  # !


@pair("block1d-vector-size", A, says="5 units")
def five_dwords(item, faulty, a):
    xe.load_block(a, 5 if faulty else 4)  # !


@pair("block1d-max-bytes", A, arch="dg2", says="512 bytes")
def a_row_too_long_for_arc(item, faulty, a):
    desc = xe.TileDesc(128, 1, 128, 1)
    payload = xe.MemPayload(xe.MemDesc(a, alignment=8 if faulty else 1), desc)
    xe.tile_load(xe.Tile(xe.fp32, desc), payload)  # !


@pair("block1d-address-align", halves(64), element=("a", (1,)))
def halves_from_an_odd_place(item, faulty, a):
    xe.load_block(a + (1 if faulty else 2), 16)  # !


@pair("block1d-pitch-align", halves(4, 33), halves(4, 34))
def rows_of_33_halves(item, faulty, odd, even):
    desc = xe.TileDesc(32, 1, 32, 1)
    xe.tile_load(xe.Tile(xe.fp16, desc), xe.MemPayload(xe.MemDesc(odd if faulty else even), desc))  # !


@pair("address-offset-overflow", lambda: np.empty((16_385, 65_536), np.float32), report="B20", says="4,294,967,296")
def a_row_4_gib_down(item, faulty, a):
    desc = xe.TileDesc(16, 1, 16, 1)
    payload = xe.MemPayload(xe.MemDesc(a, y=16_384 if faulty else 0), desc)
    payload.update_tdesc(0 if faulty else 16_384, "y_dir")
    xe.tile_load(xe.Tile(xe.fp32, desc), payload)  # !


@pair("scatter-lane-count", A)
def thirteen_lanes(item, faulty, a):
    xe.gather(a, byte_offsets=lanes(4, 13 if faulty else 16))  # !


@pair("scatter-vector-size", A)
def five_units_a_lane(item, faulty, a):
    xe.gather(a, byte_offsets=lanes(32), vector=5 if faulty else 4)  # !


@pair("scatter-narrow-element", halves(64))
def two_halves_a_lane(item, faulty, a):
    xe.gather(a if faulty else a.cast(xe.uint32), byte_offsets=lanes(4), vector=2)  # !


@pair("scatter-address-align", A, element=("a", (2,)), says="lane 1")
def pairs_at_odd_bytes(item, faulty, a):
    xe.gather(a, byte_offsets=lanes(10 if faulty else 12), vector=2)  # !


@pair("scatter-duplicate-address", A, element=("a", (0,)), says="lanes 0 and 8")
def lanes_that_wrap_round(item, faulty, a):
    xe.scatter(a, 1.0, byte_offsets=lanes(4) % (32 if faulty else 64))  # !


@pair("scatter-duplicate-address", ones(16, 8, dtype=np.uint32), report="B18", also=["slm-uninitialized-read"])
def a_lane_map_counted_in_dwords(item, faulty, out):
    slm, across = xe.local_memory((16, 8), xe.uint32), 8 if faulty else 16
    offsets = xe.arange(16) % across * 32 + xe.arange(16) // across * 4
    xe.scatter(slm, xe.arange(128, xe.uint32), byte_offsets=offsets, vector=8)  # !
    xe.store_block(out + 64, xe.load_block(slm + 64, 64))


def add_tile(a, dtype, desc):
    return xe.Tile(dtype, desc, 1), xe.MemPayload(xe.MemDesc(a.cast(dtype), 16, 16, 16), desc, "atomic_add")


@pair("atomic-tile-type", A)
def a_tile_of_int64_added(item, faulty, a):
    xe.tile_store(*add_tile(a, xe.int64 if faulty else xe.uint64, xe.TileDesc(16, 2, 16, 2)))  # !


@pair("atomic-tile-shape", A, also=["message-overruns-block"])
def a_tile_of_eight_added(item, faulty, a):
    rows = 1 if faulty else 2
    xe.tile_store(*add_tile(a, xe.fp32, xe.TileDesc(8, rows, 8, rows)))  # !


@pair("atomic-f64-add", A, arch="dg2")
def doubles_added_on_arc(item, faulty, a):
    xe.atomic("fadd", a.cast(xe.fp64 if faulty else xe.fp32), 1.0)  # !


@pair("atomic-f16-add", A)
def halves_added(item, faulty, a):
    xe.atomic("fadd", a.cast(xe.fp16 if faulty else xe.fp32), 1.0)  # !


@pair("atomic-slm-float-add")
def floats_added_in_slm(item, faulty):
    slm = xe.local_memory(16, xe.fp32 if faulty else xe.int32)
    xe.atomic("fadd" if faulty else "iadd", slm, 1)  # !


@pair("slm-cache-hint")
def hints_for_slm(item, faulty):
    hints = {"l1": "write_back", "l2": "write_back"} if faulty else {}
    xe.store_block(xe.local_memory(16, xe.fp32), xe.zeros(16), **hints)  # !


@pair("global-out-of-bounds", ones(1, 100), element=("a", (0, 100)), report="B14", says="112 bytes past the end")
def a_one_row_tile_at_the_edge(item, faulty, a):
    desc = xe.TileDesc(64, 1, 16, 1)
    payload = xe.MemPayload(xe.MemDesc(a, x=64), desc, None if faulty else "block_2d")
    xe.tile_load(xe.Tile(xe.fp32, desc), payload)  # !


@pair("view-out-of-bounds", lambda: ones(4, 32)[:, :24], element=("a", (1, 24)))
def a_row_that_runs_into_the_padding(item, faulty, a):
    xe.store_block(a + 32 + (16 if faulty else 8), xe.zeros(16))  # !


@pair("slm-out-of-range", A, element=("slm", (32,)))
def one_block_too_far_in_slm(item, faulty, a):
    slm = xe.local_memory(32, xe.fp32)
    xe.store_block(slm + 16, xe.zeros(16))
    xe.store_block(a, xe.load_block(slm + (32 if faulty else 16), 16))  # !


@pair("offset-overflow", A, np.int32(1 << 16), says="a byte offset is 0 and not 17,179,869,184")
def a_product_that_wraps_back_into_the_array(item, faulty, a, stride):
    page = stride if faulty else 0
    start = page * stride  # !
    xe.load_block(a + start, 16)  # ?


@pair("slm-size", arch="dg2", says="65,540")
def slm_that_only_pvc_has(item, faulty):
    xe.local_memory(16_385 if faulty else 16_384, xe.fp32)  # !


@pair("grf-out-of-range", A, threads=2, says="offset 24")
def a_selection_past_the_end(item, faulty, a):
    me = item.get_local_linear_id()
    part = xe.zeros(32).select(16, offset=me * (24 if faulty else 16))  # !
    xe.store_block(a + 16 * me, part)


@pair("division-by-zero", ones(16, dtype=np.int32))
def a_thread_id_as_divisor(item, faulty, a):
    xe.store_block(a, 7 // (item.get_local_linear_id() + (0 if faulty else 1)))  # !


@pair("assertion-failed", A, threads=2, says="thread 1 is one too many")
def an_assert_before_a_barrier(item, faulty, a):
    me = item.get_local_linear_id()
    assert me < (1 if faulty else 2), f"thread {me} is one too many"  # !
    xe.barrier()


def hold_rows(a, rows):
    desc = xe.TileDesc(16, rows, 16, 8)
    return xe.Tile(xe.fp32, desc), xe.MemPayload(xe.MemDesc(a, x=0), desc)


@pair("grf-budget", ones(512, 16))
def a_tile_of_32_kib(item, faulty, a):
    tile, payload = hold_rows(a, 512 if faulty else 128)
    xe.tile_load(tile, payload)  # !
    xe.tile_store(tile, payload)


@pair("workgroup-threads", ones(192, 16), threads=64)
def many_threads_with_many_registers(item, faulty, a):
    tile, payload = hold_rows(a, 192 if faulty else 64)
    xe.tile_load(tile, payload)  # !
    if item.get_local_linear_id() < 0:
        xe.tile_store(tile, payload)


@pair("dpas-n", A, arch="dg2", says="dg2 takes 8")
def sixteen_columns_on_arc(item, faulty, a):
    product = xe.dpas(None, a=xe.zeros(16, xe.fp16), b=xe.zeros(256 if faulty else 128, xe.fp16))  # !
    xe.store_block(a, product)


@pair("dpas-tf32-arch", A, arch="dg2")
def tf32_on_arc(item, faulty, a):
    dtype, depth = (xe.tf32, 8) if faulty else (xe.bf16, 16)
    product = xe.dpas(None, a=xe.zeros(depth, dtype), b=xe.zeros(8 * depth, dtype))  # !
    xe.store_block(a, product)


@pair("dpas-narrow-arch", A, arch="bmg", says="bmg does not multiply e4m3")
def fp8_before_xe3p(item, faulty, a):
    left, right = xe.zeros(32, xe.e4m3), xe.zeros(32 * 16, xe.e4m3)
    if not faulty:
        left, right = left[:16].astype(xe.fp16), right[:256].astype(xe.fp16)
    xe.store_block(a, xe.dpas(None, a=left, b=right))  # !


@pair("dpas-scaled-arch", A, arch="ptl", says="the DPAS of ptl takes no scales")
def scales_before_xe3p(item, faulty, a):
    left, right, scales = xe.zeros(128, xe.bf16), xe.zeros(256, xe.bf16), xe.full(16, 4.0, xe.e8m0)
    product = xe.dpas(None, a=left, b=right, b_scale=scales if faulty else None)  # !
    xe.store_block(a, product[:16] if faulty else product[:16] * scales)


@pair("dpas-b-vnni", halves(32, 32), report="B19", says="register element 256 of B was loaded with (k, n) = (16, 0)")
def blocks_loaded_tall_and_consumed_square(item, faulty, b):
    used = xe.Tile(xe.fp16, xe.TileDesc(32, 32, 16, 16, "vnni_tiled"))
    loaded = xe.Tile(xe.fp16, xe.TileDesc(32, 32, 16, 32 if faulty else 16, "vnni_tiled"))
    xe.tile_load(loaded, xe.MemPayload(xe.MemDesc(b), loaded.desc))
    used.reg = loaded.reg
    acc, left = xe.Tile(xe.fp32, xe.TileDesc(32, 8, 16, 8), 0), xe.Tile(xe.fp16, xe.TileDesc(32, 8, 16, 8), 1)
    xe.tile_mma(acc, acc, a=left, b=used)  # !
