"""Variables, private arrays and SLM that are partly written, and whose other parts never matter."""

import numpy as np

from tests.compiled.right import numbers, right, same


@right("""
kernel void NAME(global const int *x, global int *y) {
    int i = get_global_id(0), kept[8], count = 0;
    for (int k = 0; k < 8; k++) if (x[8 * i + k] & 1) kept[count++] = x[8 * i + k];
    int sum = 0;
    while (count) sum += kept[--count];
    y[i] = sum;
}""")
def short_private_stack(run):
    x, y = numbers((20, 8)), np.zeros(20, "i4")
    run(x, y, size=20)
    same(y, (x * (x & 1)).sum(1))


@right("""
kernel void NAME(global const uchar *x, global uchar *y, int n) {
    int i = get_global_id(0);
    uchar sorted[300];
    for (int k = 0; k < n; k++) {
        int at = k;
        for (; at > 0 && sorted[at - 1] > x[i * n + k]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = x[i * n + k];
    }
    for (int k = 0; k < n; k++) y[i * n + k] = sorted[k];
}""")
def long_private_array_of_bytes(run):
    x, y = numbers((24, 7), "u1"), np.zeros((24, 7), "u1")
    run(x, y, np.int32(7), size=24, local=12)
    same(y, np.sort(x))


@right("""
kernel void NAME(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    float4 v;
    v.xy = vload2(i, x);
    if (n > 2) v.zw = 1;
    v = v * v + 1;
    y[i] = n > 2 ? v.x + v.y + v.z + v.w : v.x + v.y;
}""")
def half_written_vector(run):
    x, y = numbers((16, 2), "f4"), np.zeros(16, "f4")
    run(x, y, np.int32(2), size=16)
    same(y, (x * x + 1).sum(1))


@right("""
kernel void NAME(global const int *x, global int *y) {
    int i = get_global_id(0), best, where;
    bool found = false;
    for (int k = 0; k < 6; k++) {
        int v = x[6 * i + k];
        if (v > 80 && (!found || v > best)) { best = v; where = k; found = true; }
    }
    if (found) y[i] = best + x[where];
}""")
def variable_set_on_the_paths_that_use_it(run):
    x, y = numbers((40, 6)), np.zeros(40, "i4")
    run(x, y, size=40)
    same(y, np.where(x.max(1) > 80, x.max(1) + x[0, x.argmax(1)], 0))


@right("""
kernel void NAME(global const uchar *x, global uint *y) {
    int i = get_global_id(0);
    union { uint word; uchar bytes[4]; } u;
    for (int k = 0; k < 4; k++) u.bytes[(k + i) & 3] = x[4 * i + k];
    y[i] = u.word + i;
}""")
def word_written_by_bytes(run):
    x, y = numbers((16, 4), "u1"), np.zeros(16, "u4")
    run(x, y, size=16)
    same(y, np.stack([np.roll(row, i) for i, row in enumerate(x)]).view("u4")[:, 0] + np.arange(16))


@right("""
kernel void NAME(global const float *x, global float *y, int n) {
    local float staged[65];
    int i = get_local_id(0);
    if (i < n) staged[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    float own = staged[i], next = staged[i + 1];
    float sum = own + (i + 1 < n ? next : 0);
    if (i < n) y[i] = sum;
}""")
def unwritten_slm_that_is_selected_away(run):
    x, y = numbers(41, "f4"), np.zeros(41, "f4")
    run(x, y, np.int32(41), size=64)
    same(y, x + np.append(x[1:], 0))


@right("""
kernel void NAME(global const int *x, global int *y, int n) {
    local int staged[64];
    int i = get_local_id(0);
    if (i < n) staged[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int v = staged[i];
    if (i < n && v > 50) y[i] = v;
    if (i >= n || v < 20) y[64 + i] = 1;
}""")
def unwritten_slm_in_a_condition_that_is_decided(run):
    x, y = numbers(41), np.zeros(128, "i4")
    run(x, y, np.int32(41), size=64)
    same(y, np.concatenate([x * (x > 50), [0] * 23, x < 20, [1] * 23]))


@right("""
kernel void NAME(global const float *x, global float *y, int width, int height) {
    local float tile[8][9];
    int column = get_local_id(0), row = get_local_id(1), left = 8 * get_group_id(0), top = 8 * get_group_id(1);
    if (left + column < width && top + row < height) tile[row][column] = x[(top + row) * width + left + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    float v = tile[column][row];
    if (top + column < height && left + row < width) y[(left + row) * height + top + column] = v;
}""")
def transpose_with_ragged_tiles(run):
    x, y = numbers((11, 13), "f4"), np.zeros((13, 11), "f4")
    run(x, y, np.int32(13), np.int32(11), size=(16, 16), local=(8, 8))
    same(y, x.T)


@right("""
kernel void NAME(global const int *x, global int *y) {
    int v, lane = get_sub_group_local_id();
    if (lane == 0) v = x[get_group_id(0)];
    y[get_global_id(0)] = sub_group_broadcast(v, 0) + intel_sub_group_shuffle(v, 0);
}""")
def broadcast_of_what_one_lane_holds(run):
    x, y = numbers(2), np.zeros(80, "i4")
    run(x, y, size=80, local=40)
    same(y, 2 * x.repeat(40))


@right("""
kernel void NAME(global const int *x, global int *y) {
    int v;
    if (get_local_id(0) == 5) v = x[get_group_id(0)];
    y[get_global_id(0)] = work_group_broadcast(v, 5);
}""")
def broadcast_of_what_one_work_item_holds(run):
    x, y = numbers(2), np.zeros(80, "i4")
    run(x, y, size=80, local=40)
    same(y, x.repeat(40))


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const float *x, global float *y) {
    float v = x[get_global_id(0)], unused;
    for (int step = 8; step; step /= 2) v += intel_sub_group_shuffle_down(v, unused, step);
    if (get_sub_group_local_id() == 0) y[get_global_id(0) / 16] = v;
}""")
def reduction_whose_upper_lanes_hold_rubbish(run):
    x, y = numbers((4, 16), "f4"), np.zeros(4, "f4")
    run(x, y, size=64, local=32)
    same(y, x.sum(1))


@right("""
typedef struct { int count; float values[6]; } NAME_t;
__attribute__((noinline)) NAME_t NAME_gather(global const float *x, int count) {
    NAME_t list;
    for (list.count = 0; list.count < count; list.count++) list.values[list.count] = x[list.count];
    return list;
}
kernel void NAME(global const float *x, global float *y) {
    int i = get_global_id(0);
    NAME_t list = NAME_gather(x + i, i % 4), copy = list;
    float sum = 0;
    for (int k = 0; k < copy.count; k++) sum += copy.values[k];
    y[i] = sum;
}""")
def partly_filled_struct_returned_and_copied(run):
    x, y = numbers(22, "f4"), np.zeros(20, "f4")
    run(x, y, size=20)
    same(y, [x[i : i + i % 4].sum() for i in range(20)])
