// Kernels that show what a launch gave them.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include <assert.h>

#define DESCRIBE(out)                                              \
    for (int axis = 0; axis < 3; axis++) {                         \
        global uint *row = out + get_global_linear_id() * 27 + axis * 9; \
        row[0] = get_global_id(axis);                              \
        row[1] = get_local_id(axis);                               \
        row[2] = get_group_id(axis);                               \
        row[3] = get_global_size(axis);                            \
        row[4] = get_local_size(axis);                             \
        row[5] = get_enqueued_local_size(axis);                    \
        row[6] = get_num_groups(axis);                             \
        row[7] = get_global_offset(axis);                          \
        row[8] = get_work_dim();                                   \
    }

kernel void describe(global uint *out) { DESCRIBE(out) }

__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(global int *x) { x[get_global_linear_id()] = 1; }

typedef float real;
typedef uint count;
typedef struct {
    char tag;
    float weight;
    long ids[2];
} Record;

kernel void values(global long *out, char c, ushort u, long l, half h, real r, count n, int3 v, Record record,
                   global int *unused) {
    long all[] = {c, u, l, h, r, n, v.x, v.y, v.z, record.tag, record.weight, record.ids[0], record.ids[1], !unused};
    for (int i = 0; i < 14; i++)
        out[i] = all[i];
}

// The compiler makes one field of these, which starts in the payload's inline data and ends after it.
typedef struct {
    int a, b, c, d, e, f, g, h, i, j, k, l;
} Dozen;

kernel void dozen(global int4 *out, Dozen in) {
    out[0] = (int4)(in.a, in.b, in.c, in.d);
    out[1] = (int4)(in.e, in.f, in.g, in.h);
    out[2] = (int4)(in.i, in.j, in.k, in.l);
}

// SYCL's structs have pointers. OpenCL C allows a kernel's struct only the numbers.
typedef struct {
    int n;
    ulong sum;
    struct {
        short weight;
        ulong terms;
    } parts[3];
} Job;

kernel void follow(Job job) {
    int i = get_global_id(0);
    for (int part = 0; part < 3; part++)
        if (i < job.n && job.parts[part].terms)
            ((global int *)job.sum)[i] += job.parts[part].weight * ((global int *)job.parts[part].terms)[i];
}

kernel void records(global Record *all) { all[get_global_id(0)].weight *= 2; }

kernel void scale(global const real *x, global float *y, float by) { y[get_global_id(0)] = by * x[get_global_id(0)]; }

kernel void apart(global int *out, global int *one, global int *other) { *out = other - one; }

kernel void reverse(global int *x, local int *first, local int4 *second) {
    local short own[21];
    int me = get_local_id(0), other = get_local_size(0) - 1 - me;
    own[me] = me;
    first[me] = x[get_global_id(0)];
    second[me] = 100 * me;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = first[other] + second[other].w + own[other];
}

kernel void scan(global int *x, local int *from, local int *to) {
    int me = get_local_id(0);
    from[me] = x[me];
    for (int step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[me] = from[me] + (me >= step ? from[me - step] : 0);
        local int *spare = from;
        from = to;
        to = spare;
    }
    x[me] = from[me];
}

kernel void choose(global int *x, local int *first, local int *second) {
    local int own[63];
    int me = get_local_id(0);
    local int *chosen = me % 3 == 0 ? first : me % 3 == 1 ? second : own;
    chosen[me] = x[me];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[me] = chosen[(me + 3) % 63];
}

__attribute__((noinline)) int steps_from(int n) {
    int steps = 0;
    for (; n > 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

kernel void by_subroutine(global int *x) {
    int i = get_global_id(0);
    x[i] = i % 2 ? steps_from(i) : -steps_from(i + 1);
}

kernel void untyped(global void *x) { *(global int *)x = 1; }

constant float table[2][3] = {{1, 2, 3}, {4, 5, 6}};
constant char *constant names[] = {"ab", "cd"};

kernel void look_up(global float *x, constant int *rows) {
    int i = get_global_id(0);
    x[i] = table[rows[i]][i] + names[rows[i] & 1][1];
}

global int counter = 5;
global int *constant counter_address = &counter;
global int seen[4];

kernel void tally(global int *x) { seen[*x] = (*counter_address)++; }

kernel void on(global int *x) { assert(x[get_global_linear_id()] < 10); }

kernel void wait_after(global int *x) {
    assert(x[get_global_id(0)] == 0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    x[get_global_id(0)] = 1;
}

#pragma clang diagnostic ignored "-Wformat"
kernel void misprint(void) {
    printf("%d %d\n", 7);
    printf("%f\n", 8);
    printf("%y\n", 9);
    printf("done\n");
}

kernel void print(global int *x, float f) {
    printf("%d %5u|%-4x|%#o %c %ld %hhd %s %%\n", x[0], x[1], x[2], x[1], 'a' + x[1], (long)x[0] << 33, (char)x[2], "text");
    printf("%.2f %e %g %v4hlf %v2hhx %v3hd %v2ld\n", f, f, f, (float4)(f, 1, 2, 3), (uchar2)(x[2], 1),
           (short3)(x[0], 2, 3), (long2)(x[0], 1));
    printf("done\n");
}

kernel void greet(void) { printf("I am %d\n", (int)get_global_id(0)); }

global void *__builtin_IB_intel_get_rt_global_buffer(void);
kernel void trace(global int *x) { *x = *(global int *)__builtin_IB_intel_get_rt_global_buffer(); }

#ifdef __IMAGE_SUPPORT__
kernel void sample(read_only image2d_t picture, global float4 *x) { *x = read_imagef(picture, (int2)(0, 0)); }
#endif
