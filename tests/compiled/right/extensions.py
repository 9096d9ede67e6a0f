"""Intel's and Khronos's extensions, which the compiler turns into instructions that plain code never needs."""

import numpy as np

from tests.compiled.right import numbers, right, same


@right("""
__attribute__((intel_reqd_sub_group_size(32)))
kernel void NAME(global int *x) {
    local int shared[64];
    int i = get_local_id(0);
    shared[i] = i;
    intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
    int own = x[i];
    intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
    x[i] = own + shared[63 - i];
}""")
def split_barrier(run):
    x = numbers(64)
    run(x, size=64)
    same(x, numbers(64) + np.arange(63, -1, -1))


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global uint *x) {
    local uint shared[64];
    int i = get_local_id(0);
    intel_sub_group_block_write(shared + 16 * get_sub_group_id(), x[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = intel_sub_group_block_read(shared + 48 - 16 * get_sub_group_id());
}""")
def blocks_in_slm(run):
    x = numbers((4, 16), "u4")
    run(x, size=64)
    same(x, numbers((4, 16), "u4")[::-1])


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global const int *x, global int4 *y) {
    int i = get_global_id(0), v = x[i];
    uint4 odd = sub_group_ballot(v & 1);
    if (v & 1)
        y[i] = (int4)(sub_group_ballot_bit_count(odd), sub_group_broadcast_first(v),
                      sub_group_non_uniform_scan_exclusive_add(v), sub_group_non_uniform_all_equal(v & 1) != 0);
}""")
def collectives_of_some_lanes(run):
    x, y = numbers(16), np.zeros((16, 4), "i4")
    run(x, y, size=16)
    odd = x[x % 2 == 1]
    same(y[x % 2 == 1], np.stack(np.broadcast_arrays(odd.size, odd[0], odd.cumsum() - odd, 1), 1))


@right("""
kernel void NAME(global const char4 *a, global const uchar4 *b, global const float *x, global int *dots,
                 global half *halves, global ushort *brains) {
    int i = get_global_id(0);
    dots[i] = dot_acc_sat(a[i], b[i], i);
    vstore_half(x[i] / 8, i, halves);
    brains[i] = intel_convert_bfloat16_as_ushort(x[i]);
}""")
def narrow_types(run):
    a, b, x = numbers((32, 4), "i1") - 50, numbers((32, 4), "u1") + 100, numbers(32, "f4")
    dots, halves, brains = np.zeros(32, "i4"), np.zeros(32, "f2"), np.zeros(32, "u2")
    run(a, b, x, dots, halves, brains, size=32)
    same([dots, halves, brains], [(a.astype(int) * b).sum(1) + np.arange(32), x / 8, x.view("u4") >> 16])
