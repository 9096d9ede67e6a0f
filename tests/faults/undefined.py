"""Undefined values that come to matter."""

import numpy as np

import xesim as xe
from tests.faults.pairs import halves, ones, pair

A = ones(64)


@pair("register-uninitialized", ones(8, 16), element=("out", (0, 0)))
def an_accumulator_never_zeroed(item, faulty, out):
    desc = xe.TileDesc(16, 8, 16, 8)
    total = xe.Tile(xe.fp32, desc, None if faulty else 0)  # !
    for _ in xe.range(3):
        total.reg += 1
    xe.tile_store(total, xe.MemPayload(xe.MemDesc(out), desc))  # ?


@pair("register-uninitialized", ones(8, 16), element=("out", (5, 0)))
def a_row_of_a_never_set(item, faulty, out):
    a = xe.empty(128, xe.fp16)  # !
    a[:80] = 1
    a[96 if faulty else 80 :] = 1
    product = xe.dpas(None, a=a, b=xe.zeros(256, xe.fp16))
    xe.store_2d(xe.TDesc(out, 64, 8, 64, 0, 0, 16, 8), product)  # ?


@pair("register-uninitialized", A, says="an address")
def an_offset_never_set(item, faulty, a):
    offsets = xe.empty(16, xe.int32)  # !
    offsets[:8] = xe.arange(8) * 4
    xe.gather(a, byte_offsets=offsets & 60, pred=xe.arange(16) < (9 if faulty else 8))  # ?


@pair("slm-uninitialized-read", A, says="branch")
def a_flag_never_written(item, faulty, a):
    flag = xe.local_memory(1, xe.int32)
    if not faulty:
        xe.store_block(flag, 0)
    value = xe.load_block(flag, 1)[0]  # !
    if value > 0:  # ?
        xe.store_block(a, 1.0)


@pair("slm-uninitialized-read", A, element=("partial", (16,)), threads=2)
def half_of_slm_never_written(item, faulty, out):
    me, partial = item.get_local_linear_id(), xe.local_memory(32, xe.fp32, name="partial")
    if me < (1 if faulty else 2):
        xe.store_block(partial + 16 * me, xe.zeros(16))
    xe.barrier()
    total = xe.load_block(partial, 32).sum()  # !
    xe.store_block(out + me, total)  # ?


@pair("masked-lane-undefined", ones(13, 4), A, report="B16", says="lanes 13-15")
def a_sum_over_lanes_never_loaded(item, faulty, a, out):
    rows, other = xe.arange(16), None if faulty else 0
    column = xe.gather(a, byte_offsets=rows * 16, pred=rows < 13, other=other)  # !
    xe.store_block(out, column.sum())  # ?


@pair("masked-lane-undefined", halves(13), np.zeros(16, np.int32), element=("out", (13,)))
def a_masked_lane_that_goes_through_slm(item, faulty, a, out):
    lane, slm = xe.arange(16), xe.local_memory(16, xe.fp16)
    values = xe.gather(a, byte_offsets=lane * 2, pred=lane < 13)  # !
    xe.store_block(slm, values)
    is_positive = xe.load_block(slm, 16) > 0
    xe.store_block(out, (is_positive & (lane < (14 if faulty else 13))).astype(xe.int32))  # ?
