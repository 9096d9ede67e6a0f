"""Pointers whose array is known only at run time."""

import numpy as np

import xesim as xe
from tests.compiled.right import numbers, right, same


@right("""
kernel void NAME(global const int *a, global const int *b, global int *even, global int *odd) {
    int i = get_global_id(0);
    global const int *from = i % 3 ? a + i : b + i / 3;
    (i & 1 ? odd : even)[i / 2] = *from;
}""")
def pointer_chosen_by_each_lane(run):
    a, b, even, odd, i = numbers(30), numbers(10), np.zeros(15, "i4"), np.zeros(15, "i4"), np.arange(30)
    run(a, b, even, odd, size=30)
    same(np.stack([even, odd], 1).ravel(), np.where(i % 3, a, b[i // 3]))


@right("""
kernel void NAME(global int *a, global int *b, int rounds) {
    local int first[48], second[48];
    local int *from = first, *to = second;
    int i = get_local_id(0);
    from[i] = 0;
    for (int k = 0; k < rounds; k++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        b[i] = to[i] = a[(i + 17) % 48] + from[47 - i];
        global int *g = a; a = b; b = g;
        local int *l = from; from = to; to = l;
    }
}""")
def buffers_swapped_in_a_loop(run):
    a, b, wanted, shared = numbers(48), np.zeros(48, "i4"), numbers(48), np.zeros(48, "i4")
    run(a, b, np.int32(3), size=48)
    for _ in range(3):
        wanted = shared = np.roll(wanted, -17) + shared[::-1]
    same(b, wanted)


@right("""
__attribute__((noinline)) void NAME_add(int *to, const int *from) { *to += *from; }
kernel void NAME(global int *x, global int *y) {
    local int staged[32];
    int i = get_local_id(0), own = 5;
    staged[i] = 7;
    int *choices[3] = {x + i, staged + i, &own};
    NAME_add(choices[i % 3], choices[(i + 1) % 3]);
    y[i] = own + staged[i] + 1000 * (to_local(choices[i % 3]) != 0);
}""")
def generic_pointers_to_each_space(run):
    x, y, before, turn = numbers(32), np.zeros(32, "i4"), numbers(32), np.arange(32) % 3
    run(x, y, size=32)
    same((x, y), (before + 7 * (turn == 0), np.choose(turn, [12, 1017, 12 + before])))


@right("""
kernel void NAME(global const int *a, global const int *b, global ulong *table, global int *y) {
    global const int *local shared[2];
    int i = get_local_id(0);
    table[i] = (ulong)(i & 1 ? a + i : b + i);
    if (i < 2) shared[i] = i ? a : b;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    y[i] = *(global const int *)table[39 - i] + shared[i % 2][3];
}""")
def pointers_loaded_from_memory(run):
    a, b, y, odd = numbers(40), numbers(41), np.zeros(40, "i4"), np.arange(40) % 2
    run(a, b, np.zeros(40, "u8"), y, size=40)
    same(y, np.where(odd, a, b[:40])[::-1] + np.where(odd, a[3], b[3]))


@right("""
kernel void NAME(global const float *a, global const float *b, global float *y) {
    int i = get_global_id(0);
    y[i] = a[i] + b[i];
}""")
def aliased_arguments(run):
    x, before = numbers(96, "f4"), numbers(96, "f4")
    run(x, x, x, size=96, local=32)
    run(x[:48], x[48:], x[48:], size=48, local=16)
    same(x, 2 * before + np.append(np.zeros(48), 2 * before[:48]))


@right("""
kernel void NAME(global const int *x, global const int *other, global int *y, int n) {
    int i = get_global_id(0), sum = 0;
    global const int *from_one = x - 1, *end = x + n;
    for (global const int *p = end; p != x + i;) sum += *--p;
    global const int *aligned = (global const int *)((ulong)(x + i) & ~3UL);
    y[i] = sum + from_one[i + 1] + *aligned + other[end - 1 - x - i];
}""")
def pointer_arithmetic_outside_the_array(run):
    x, other, y = numbers(20), numbers(21), np.zeros(20, "i4")
    run(x, other, y, np.int32(20), size=20)
    same(y, x[::-1].cumsum()[::-1] + 2 * x + other[19::-1])


@right("""
kernel void NAME(global const int *bias, global int *y) {
    int i = get_global_id(0);
    y[i] = bias ? bias[i] : -1;
}""")
def optional_argument(run):
    bias, y = numbers(16), np.zeros(16, "i4")
    run(bias, y, size=16)
    same(y, bias)
    run(None, y, size=16)
    same(y, -1)


@right("""
kernel void NAME(global const int *x, global int *y, local char *odd, local int *pool) {
    local short fixed[3];
    int i = get_local_id(0), n = get_local_size(0);
    local float *second = (local float *)(pool + n);
    odd[i] = pool[i] = x[i];
    second[i] = 2 * x[i];
    if (i < 3) fixed[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = odd[n - 1 - i] + pool[n - 1 - i] + second[n - 1 - i] + fixed[i % 3];
}""")
def local_arguments_carved_up(run):
    x, y = numbers(35), np.zeros(35, "i4")
    run(x, y, xe.LocalBytes(35), xe.LocalBytes(8 * 35), size=35)
    same(y, 4 * x[::-1] + np.arange(35) % 3)


@right("""
kernel void NAME(global const int *starts, global const int *columns, global const float *x, global float *y) {
    int row = get_global_id(0);
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += x[columns[at]];
    y[row] = sum;
}""")
def sparse_rows_some_empty(run):
    starts = np.append(0, (numbers(24) % 4).cumsum()).astype("i4")
    columns, x, y = numbers(starts[-1]), numbers(100, "f4"), np.zeros(24, "f4")
    run(starts, columns, x, y, size=24)
    same(y, [each.sum() for each in np.split(x[columns], starts[1:-1])])
