"""Work that a sub-group or a work-group does together."""

import numpy as np

import xesim as xe
from tests.compiled.right import numbers, right, same


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const int *x, global int4 *y) {
    int i = get_global_id(0), v = x[i];
    int before = intel_sub_group_shuffle_up(0, v, 1);
    y[i] = (int4)(sub_group_scan_inclusive_add(v), sub_group_reduce_min(v), before, sub_group_all(v > 9) != 0);
}""")
def scans_with_a_partial_sub_group(run):
    x, y = numbers(37), np.zeros((37, 4), "i4")
    run(x, y, size=37)
    for own, found in zip(np.split(x, [16, 32]), np.split(y, [16, 32]), strict=True):
        same(found.T, np.broadcast_arrays(own.cumsum(), own.min(), np.append(0, own[:-1]), (own > 9).all()))


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const uint *x, global uint *y, global const ushort *narrow, global ushort *narrow_y) {
    int at = get_global_id(0) / 16;
    intel_sub_group_block_write4(y + 64 * at, intel_sub_group_block_read4(x + 64 * at).wzyx);
    intel_sub_group_block_write_us2(narrow_y + 32 * at, intel_sub_group_block_read_us2(narrow + 32 * at).yx);
}""")
def block_reads_up_to_the_end(run):
    x, narrow = numbers((4, 4, 16), "u4"), numbers((4, 2, 16), "u2")
    y, narrow_y = np.zeros_like(x), np.zeros_like(narrow)
    run(x, y, narrow, narrow_y, size=64, local=32)
    same(y, x[:, ::-1])
    same(narrow_y, narrow[:, ::-1])


@right("""
kernel void NAME(global const int *x, global int4 *y) {
    int i = get_global_id(0), v = x[i];
    y[i].x = work_group_reduce_add(v);
    y[i].y = work_group_scan_exclusive_add(v);
    y[i].z = work_group_reduce_max((float)v);
    y[i].w = work_group_any(v == 50) != 0;
}""")
def work_group_functions(run):
    for local in (5, 72, 128):
        x, y = numbers((2, local)), np.zeros((2, local, 4), "i4")
        run(x, y, size=2 * local, local=local)
        total, most, seen = (each[:, None] for each in (x.sum(1), x.max(1), (x == 50).any(1)))
        same(y, np.stack(np.broadcast_arrays(total, x.cumsum(1) - x, most, seen), 2))


@right("""
kernel void NAME(global const float *x, global float *y) {
    local float in[50], out[25];
    event_t event = async_work_group_copy(in, x + 50 * get_group_id(0), 50, 0);
    wait_group_events(1, &event);
    int i = get_local_id(0);
    if (i < 25) out[i] = in[i] + in[49 - i];
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_strided_copy(y + get_group_id(0), out, 25, 2, 0);
    wait_group_events(1, &event);
}""")
def asynchronous_copies(run):
    x, y = numbers((2, 50), "f4"), np.zeros((25, 2), "f4")
    run(x, y, size=80, local=40)
    same(y.T, (x + x[:, ::-1])[:, :25])


@right("""
kernel void NAME(global const float *x, global float *y, local float *partial) {
    int i = get_local_id(0);
    partial[i] = x[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) partial[i] += partial[i + step];
    }
    if (i == 0) y[get_group_id(0)] = partial[0];
}""")
def tree_reduction(run):
    x, y = numbers((3, 128), "f4"), np.zeros(3, "f4")
    run(x, y, xe.LocalBytes(512), size=384, local=128)
    same(y, x.sum(1))


@right("""
__attribute__((reqd_work_group_size(16, 1, 1))) __attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global int *x) {
    local int staged[16];
    int i = get_local_id(0);
    staged[i] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = staged[15 - i];
}""")
def barrier_of_one_thread(run):
    x = numbers((3, 16))
    run(x, size=48, local=16)
    same(x, numbers((3, 16))[:, ::-1])


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global int *x) {
    local int staged[64];
    int i = get_local_id(0);
    staged[i] = x[i];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = staged[i ^ 15];
}""")
def sub_group_barrier_alone(run):
    x = numbers((4, 16))
    run(x, size=64)
    same(x, numbers((4, 16))[:, ::-1])


@right("""
kernel void NAME(global int *x) {
    local int staged[64];
    int i = get_local_id(0), v = x[63 - i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    x[i] = staged[i] = v;
    barrier(CLK_LOCAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    v = staged[i ^ 32];
    barrier(CLK_LOCAL_MEM_FENCE);
    staged[i] = v + 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[64 + i] = staged[i ^ 32] + x[63 - i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}""")
def barriers_whose_fences_are_needless(run):
    x, before = numbers((2, 64)), numbers((2, 64))[0]
    run(x, size=64)
    same(x, [before[::-1], before[::-1] + 1 + before])


@right("""
kernel void NAME(global const float *a, global const float *b, global float *c, int n) {
    local float left[8][8], right[8][8];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k += 8) {
        left[y][x] = row < n && k + x < n ? a[row * n + k + x] : 0;
        right[y][x] = column < n && k + y < n ? b[(k + y) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 8; j++) sum += left[y][j] * right[j][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n) c[row * n + column] = sum;
}""")
def tiled_product(run):
    (a, b), c = numbers((2, 13, 13), "f4"), np.zeros((13, 13), "f4")
    run(a.copy(), b.copy(), c, np.int32(13), size=(16, 16), local=(8, 8))
    same(c, a @ b)


@right("""
kernel void NAME(global int *x) {
    local int keys[64];
    int i = get_local_id(0);
    keys[i] = x[i];
    for (int run = 2; run <= 64; run *= 2)
        for (int step = run / 2; step; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int j = i ^ step;
            if (j > i && (keys[i] > keys[j]) == !(i & run)) { int key = keys[i]; keys[i] = keys[j]; keys[j] = key; }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = keys[i];
}""")
def bitonic_sort(run):
    x = numbers(64)
    run(x, size=64)
    same(x, np.sort(numbers(64)))


@right("""
kernel void NAME(global const int *x, global int *found, global int *count, int n) {
    local int seen;
    seen = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x[get_global_id(0)] > 50) seen = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (seen) *found = 1;
    *count = n;
}""")
def every_work_item_stores_one_constant(run):
    found, count = np.zeros(1, "i4"), np.zeros(1, "i4")
    run(numbers(128), found, count, np.int32(128), size=128, local=64)
    same([found, count], [[1], [128]])


@right("""
kernel void NAME(global const int *x, global int *totals) {
    totals[get_group_id(0)] = work_group_reduce_add(x[get_global_id(0)]);
}""")
def every_work_item_stores_the_total(run):
    x, totals = numbers((2, 64)), np.zeros(2, "i4")
    run(x, totals, size=128, local=64)
    same(totals, x.sum(1))


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const float *x, global float *totals) {
    local float partial[4];
    partial[get_sub_group_id()] = sub_group_reduce_add(x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    int lane = get_sub_group_local_id();
    if (get_sub_group_id() == 0) totals[get_group_id(0)] = sub_group_reduce_add(lane < 4 ? partial[lane] : 0);
}""")
def every_lane_stores_the_total(run):
    x, totals = numbers((2, 64), "f4"), np.zeros(2, "f4")
    run(x, totals, size=128, local=64)
    same(totals, x.sum(1))


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const int *x, global int8 *y) {
    int i = get_global_id(0), v = x[i];
    if (v & 1) {
        uint4 ballot = sub_group_ballot(v > 50);
        y[i] = (int8)(ballot.x, sub_group_ballot_exclusive_scan(ballot), sub_group_non_uniform_reduce_add(v),
                      sub_group_non_uniform_scan_inclusive_max(v), sub_group_broadcast_first(v), sub_group_elect() != 0,
                      sub_group_non_uniform_all_equal(v & 1) != 0, sub_group_non_uniform_any(v > 90) != 0);
    }
}""")
def votes_among_those_that_take_a_branch(run):
    x, y = numbers(40), np.zeros((40, 8), "i4")
    run(x, y, size=40)
    for own, found in zip(np.split(x, [16, 32]), np.split(y, [16, 32]), strict=True):
        lanes = np.flatnonzero(own & 1)
        v, votes = own[lanes], own[lanes] > 50
        wanted = (votes << lanes).sum(), votes.cumsum() - votes, v.sum(), np.maximum.accumulate(v), v[0]
        same(found[lanes].T, np.broadcast_arrays(*wanted, lanes == lanes[0], 1, (v > 90).any()))
