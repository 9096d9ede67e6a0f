// Five kernels as textbooks write them. xesim and Oclgrind both run this source.

#define GROUP 256
#define TILE 16
#define BINS 256

kernel void copy(global const float *src, global float *dst, int n) {
    const int i = get_global_id(0);
    if (i < n)
        dst[i] = src[i];
}

float group_sum(float value, local float *partial) {
    const int item = get_local_id(0);
    partial[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = GROUP / 2; step > 0; step /= 2) {
        if (item < step)
            partial[item] += partial[item + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float total = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

// A work-group takes a row.
kernel void layer_norm(global const float *x, global const float *gamma, global const float *beta, global float *out,
                       int width) {
    local float partial[GROUP];
    const int item = get_local_id(0), start = get_group_id(0) * width;
    float total = 0;
    for (int i = item; i < width; i += GROUP)
        total += x[start + i];
    const float mean = group_sum(total, partial) / width;
    float squares = 0;
    for (int i = item; i < width; i += GROUP)
        squares += (x[start + i] - mean) * (x[start + i] - mean);
    const float scale = rsqrt(group_sum(squares, partial) / width + 1e-5f);
    for (int i = item; i < width; i += GROUP)
        out[start + i] = (x[start + i] - mean) * scale * gamma[i] + beta[i];
}

// A work-item computes one element, and its work-group stages a tile of each operand in local memory.
kernel void gemm(global const float *a, global const float *b, global float *c, int width, int depth) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float total = 0;
    for (int start = 0; start < depth; start += TILE) {
        a_tile[y][x] = a[row * depth + start + x];
        b_tile[y][x] = b[(start + y) * width + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            total += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * width + column] = total;
}

// Each work-group leaves the sum of its elements.
kernel void reduction(global const float *x, global float *sums, int n) {
    local float partial[GROUP];
    const int i = get_global_id(0);
    const float total = group_sum(i < n ? x[i] : 0, partial);
    if (get_local_id(0) == 0)
        sums[get_group_id(0)] = total;
}

// Each work-group counts in local memory, and then adds its counts to the result.
kernel void histogram(global const uchar *data, global uint *counts, int n) {
    local uint own[BINS];
    for (int bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&own[data[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        atomic_add(&counts[bin], own[bin]);
}

// Every work-item writes the same element, which both tools must report.
kernel void race(global int *out) {
    *out = get_global_id(0);
}
