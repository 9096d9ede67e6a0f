kernel void twice(global const int *given, global int *result) {
    size_t i = get_global_id(0);
    result[i] = 2 * given[i];
}

kernel void increment(global int *x) { x[get_global_id(0)] += 1; }

kernel void reverse(global int *x, local int *staged) {
    size_t i = get_local_id(0);
    staged[i] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = staged[get_local_size(0) - 1 - i];
}

kernel void number(global int *x) {
    x[get_global_linear_id()] = 100 * get_global_id(1) + get_global_id(0);
}

kernel void greet(int number) { printf("hello %d\n", number); }

global int launches;
kernel void count_launches(global int *x) { x[0] = ++launches; }

kernel void follow(global const ulong *table, global int *result) {
    result[get_global_id(0)] = ((global const int *)table[0])[get_global_id(0)];
}

typedef struct { int count; ulong address; } Span;
kernel void clear_span(Span span) {
    if (get_global_id(0) < span.count) ((global int *)span.address)[get_global_id(0)] = 0;
}

kernel void tally(global int *total) { atomic_inc(total); }

kernel void choose(global const int *flags, global int *result) {
    for (int i = 0; i < (flags[0] & 3); i++) result[i * i] = 1;
}

kernel void keep_first(global const int *given, global int *result, int count) {
    int i = get_global_id(0), found = ((volatile global const int *)given)[i];
    result[i] = i < count ? found : 0;
}

kernel void shift(global int *x, long by) { x[get_global_id(0) + by] = 7; }

kernel void store_first(global int *x) { x[0] = get_global_id(0); }

kernel void half_barrier(global int *x) {
    if (get_local_id(0) < 32) barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = 1;
}

kernel void churn(global uint *x, uint rounds) {
    uint state = get_global_id(0);
    for (uint i = 0; i < rounds; i++) state = state * state + i;
    x[get_global_id(0)] = state;
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void sum_columns(global int *given, global int *result, int height) {
    uint rows[8], sum = 0;
    intel_sub_group_2d_block_read_32b_8r16x1c(given, 64, height, 64, (int2)(0, 0), rows);
    for (int i = 0; i < 8; i++) sum += rows[i];
    intel_sub_group_block_write((global uint *)result, sum);
}
