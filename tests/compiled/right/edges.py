"""Loads and shuffles at the edge of an array or a sub-group, and undefined values that a choice leaves out."""

import numpy as np

from tests.compiled.right import numbers, right, same


@right("""
kernel void NAME(constant float *points, constant short *pairs, global const int *restrict rows,
                 global float *y, int k) {
    int i = get_global_id(0), sum = 0;
    for (int j = 0; j < 13; j++) sum += rows[13 * k + j] * (i + j);
    sum += pairs[3 * k] + pairs[3 * k + 1] * pairs[3 * k + 2];
    y[i] = points[3 * i] + points[3 * i + 1] * points[3 * i + 2] + sum;
}""")
def runs_of_odd_length_at_a_run_time_place(run):
    points, pairs, rows, y = numbers((19, 3), "f4"), numbers((3, 3), "i2"), numbers((3, 13)), np.zeros(19, "f4")
    run(points, pairs, rows, y, np.int32(2), size=19)
    (a, b, c), (d, e, f) = points.T, pairs[2].tolist()
    same(y, a + b * c + d + e * f + np.correlate(np.arange(31), rows[2]))


@right("""
typedef struct { float scale; uchar shift, mask, step; } NAME_t;
constant short NAME_taps[7] = {1, 2, 3, 4, 5, 6, 7};
kernel void NAME(constant NAME_t *p, global const uchar *restrict x, global int *y, int k) {
    local uchar staged[7];
    int i = get_global_id(0);
    if (i < 7) staged[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = NAME_taps[k] + NAME_taps[k + 1] + NAME_taps[k + 2] + p->scale * p->shift + p->mask * p->step;
    for (int j = 0; j < 7; j++) sum += (staged[j] + x[j]) * (i + j);
    y[i] = sum;
}""")
def narrow_runs_that_end_inside_a_dword(run):
    record = np.dtype([("scale", "f4"), ("shift", "u1"), ("mask", "u1"), ("step", "u1")], align=True)
    x, y = numbers(7, "u1"), np.zeros(40, "i4")
    run(np.array([(2, 3, 4, 5)], record), x, y, np.int32(4), size=40)
    same(y, 44 + 2 * np.correlate(np.arange(46), x))


@right("""
kernel void NAME(global const int *x, global int4 *y, int n) {
    local int words[64];
    local short halves[64];
    local uchar bytes[64];
    local long wide[64];
    int i = get_local_id(0);
    if (i < n) wide[i] = bytes[i] = halves[i] = words[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int word = words[i]; short narrow = halves[i]; uchar byte = bytes[i]; long both = wide[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = (int4)(i < n ? word : i, i < n ? narrow : (short)i, i >= n ? (uchar)255 : byte, (i < n ? both : -1) >> 1);
    y[64 + i] = (int4)(bitselect(7, word, -(i < n)), select(i, word, i < n), word | -(i >= n), word & -(i < n));
}""")
def unwritten_integers_that_are_selected_away(run):
    x, y, rest = numbers(41), np.zeros((2, 64, 4), "i4"), np.arange(41, 64)
    run(x, y, np.int32(41), size=64)
    same(y[:, :41], [np.stack([x, x, x, x >> 1], 1), np.stack([x] * 4, 1)])
    same(y[:, 41:], [[(i, i, 255, -1) for i in rest], [(7, i, -1, 0) for i in rest]])


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const int *x, global int2 *y) {
    int i = get_global_id(0), lane = get_sub_group_local_id(), size = get_sub_group_size(), up = x[i];
    long down = up;
    for (int step = 1; step < 16; step *= 2) {
        int before = sub_group_shuffle_up(up, step);
        long after = sub_group_shuffle(down, lane + step);
        if (lane >= step) up += before;
        down += lane + step < size ? after : 0;
    }
    y[i] = (int2)(up, down);
}""")
def shuffles_past_the_edge_that_are_left_out(run):
    x, y = numbers(27), np.zeros((27, 2), "i4")
    run(x, y, size=27)
    for own, found in zip(np.split(x, [16]), np.split(y, [16]), strict=True):
        same(found.T, [own.cumsum(), own[::-1].cumsum()[::-1]])


@right("""
kernel void NAME(global const int *x, global int *y) {
    int i = get_global_id(0), at = x[i] - 50, few[4], many[100];
    for (int k = 0; k < 4; k++) few[k] = x[k] + i;
    for (int k = 0; k < 100; k++) many[k] = k * i;
    int4 vector = vload4(0, x);
    if (at >= 0 && at < 4) few[at] = 0;
    y[i] = ((uint)at < 4 ? few[3 - at] + vector[at] : 0) + (at >= 0 ? many[2 * at] : 1);
}""")
def private_indices_that_a_test_guards(run):
    x, y, i = 45 + numbers(32) % 12, np.zeros(32, "i4"), np.arange(32)
    run(x, y, size=32)
    at = x - 50
    same(y, ((at >= 0) & (at < 4)) * (x[(3 - at) % 4] + i + x[at % 4]) + np.where(at >= 0, 2 * at * i, 1))


@right("""
kernel void NAME(global const float4 *x, global float *y, global int *places, int n) {
    local float4 staged[32];
    local int from[32];
    int i = get_local_id(0);
    staged[i].xy = x[i].xy;
    if (x[i].x > 50) from[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 other = staged[31 - i] * 2;
    int place = from[31 - i];
    y[i] = other.x + other.y;
    if (other.x > 100 && place != n) places[place] = 1;
}""")
def payloads_that_matter_only_beside_a_key(run):
    x, y, places = numbers((32, 4), "f4"), np.zeros(32, "f4"), np.zeros(32, "i4")
    run(x, y, places, np.int32(-1), size=32)
    same((y, places), (2 * x[::-1, :2].sum(1), x[:, 0] > 50))
