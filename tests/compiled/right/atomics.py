"""Atomics, and the hand-overs between work-items that OpenCL 2.0's memory model allows."""

import numpy as np

from tests.compiled.right import numbers, right, same


@right("""
kernel void NAME(global const uchar *x, global uint *bins, int n) {
    local uint own[100];
    for (int k = get_local_id(0); k < 100; k += get_local_size(0)) own[k] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = get_global_id(0); k < n; k += get_global_size(0)) atomic_inc(own + x[k]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = get_local_id(0); k < 100; k += get_local_size(0)) if (own[k]) atomic_add(bins + k, own[k]);
}""")
def histogram(run):
    x, bins = numbers(501, "u1"), np.zeros(100, "u4")
    run(x, bins, np.int32(501), size=128, local=64)
    same(bins, np.bincount(x, minlength=100))


@right("""
kernel void NAME(global const int *x, global int *kept, global int *count) {
    int v = x[get_global_id(0)];
    if (v & 1) kept[atomic_inc(count)] = v;
}""")
def compaction(run):
    x, count = numbers(120), np.zeros(1, "i4")
    kept = np.zeros((x & 1).sum(), "i4")
    run(x, kept, count, size=120, local=40)
    same(np.sort(kept), np.sort(x[x & 1 == 1]))


@right("""
kernel void NAME(global const float *x, global atomic_uint *total) {
    uint seen = atomic_load_explicit(total, memory_order_relaxed, memory_scope_device);
    while (!atomic_compare_exchange_weak_explicit(total, &seen, as_uint(as_float(seen) + x[get_global_id(0)]),
                                                  memory_order_relaxed, memory_order_relaxed, memory_scope_device));
}""")
def float_sum_by_compare_and_swap(run):
    x, total = numbers(72, "f4"), np.zeros(1, "u4")
    run(x, total, size=72, local=36)
    same(total.view("f4"), x.sum())


@right("""
kernel void NAME(global const float *x, global atomic_float *total) {
    local atomic_float own;
    if (get_local_id(0) == 0) atomic_init(&own, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add_explicit(&own, x[get_global_id(0)], memory_order_relaxed, memory_scope_work_group);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_fetch_add(total, atomic_load(&own));
}""")
def float_atomics(run):
    x, total = numbers(80, "f4"), np.zeros(1, "f4")
    run(x, total, size=80, local=40)
    same(total, x.sum())


@right("""
kernel void NAME(global atomic_int *lock, global int *total) {
    if (get_local_id(0)) return;
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device));
    *total += get_group_id(0);
    atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);
}""")
def spin_lock_between_work_groups(run):
    total = np.zeros(1, "i4")
    run(np.zeros(1, "i4"), total, size=96, local=16)
    same(total, sum(range(6)))


@right("""
kernel void NAME(global int *totals) {
    local atomic_int lock;
    local int total;
    if (get_local_id(0) == 0) { atomic_init(&lock, 0); total = 0; }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_local_id() == 0) {
        int expected = 0;
        while (!atomic_compare_exchange_strong_explicit(&lock, &expected, 1, memory_order_acquire,
                                                        memory_order_relaxed, memory_scope_work_group)) expected = 0;
        total += get_sub_group_size();
        atomic_store_explicit(&lock, 0, memory_order_release, memory_scope_work_group);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) totals[get_group_id(0)] = total;
}""")
def spin_lock_in_slm(run):
    totals = np.zeros(2, "i4")
    run(totals, size=192, local=96)
    same(totals, 96)


@right("""
kernel void NAME(global const int *x, global int *partial, global atomic_int *arrived, global int *total) {
    local int is_last;
    int i = get_local_id(0), groups = get_num_groups(0), sum = work_group_reduce_add(x[get_global_id(0)]);
    if (i == 0) {
        partial[get_group_id(0)] = sum;
        is_last = atomic_fetch_add_explicit(arrived, 1, memory_order_acq_rel, memory_scope_device) == groups - 1;
    }
    work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    if (!is_last) return;
    sum = work_group_reduce_add(i < groups ? partial[groups - 1 - i] : 0);
    if (i == 0) *total = sum;
}""")
def last_group_adds_up(run):
    x, total = numbers(5 * 64), np.zeros(1, "i4")
    run(x, np.zeros(5, "i4"), np.zeros(1, "i4"), total, size=5 * 64, local=64)
    same(total, x.sum())


@right("""
kernel void NAME(global int *rows, global atomic_int *ready) {
    int i = get_local_id(0), group = get_group_id(0);
    if (group && i == 0) {
        while (!atomic_load_explicit(ready + group - 1, memory_order_relaxed, memory_scope_device));
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (group) rows[64 * group + i] += rows[64 * group - 1 - i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (i == 0) atomic_store_explicit(ready + group, 1, memory_order_release, memory_scope_device);
}""")
def chain_of_work_groups(run):
    rows, wanted = numbers((4, 64)), numbers((4, 64))
    run(rows, np.zeros(4, "i4"), size=256, local=64)
    for at in range(1, 4):
        wanted[at] += wanted[at - 1, ::-1]
    same(rows, wanted)


@right("""
__attribute__((intel_reqd_sub_group_size(16)))
kernel void NAME(global int *data, global atomic_int *ready) {
    int i = get_local_id(0);
    if (i >= 16) {
        data[i] = i;
        atomic_store_explicit(ready + i - 16, 1, memory_order_release, memory_scope_work_group);
    }
    sub_group_barrier(0);
    if (i < 16) {
        while (!atomic_load_explicit(ready + i, memory_order_acquire, memory_scope_work_group));
        data[i] = 2 * data[i + 16];
    }
}""")
def flags_within_a_work_group(run):
    data = np.zeros((2, 16), "i4")
    run(data, np.zeros(16, "i4"), size=32)
    same(data, np.outer([2, 1], np.arange(16, 32)))


@right("""
kernel void NAME(global const int *keys, global int *table) {
    int key = keys[get_global_id(0)];
    for (uint at = key * 40503u;; at++) {
        int held = atomic_cmpxchg(table + at % 128, 0, key);
        if (held == 0 || held == key) break;
    }
}""")
def hash_set(run):
    keys, table = numbers(96), np.zeros(128, "i4")
    run(keys, table, size=96, local=48)
    same(np.sort(table[table != 0]), np.unique(keys))


@right("""
kernel void NAME(global const int *x, global atomic_int *found, global atomic_long *most) {
    int v = x[get_global_id(0)];
    if (v > 50) atomic_store(found, 1);
    if (v > atomic_load(most)) atomic_fetch_max(most, v);
}""")
def flag_set_by_many(run):
    x, found, most = numbers(96), np.zeros(1, "i4"), np.zeros(1, "i8")
    run(x, found, most, size=96, local=48)
    same([found, most], [[1], [x.max()]])
