// OpenCL kernels, for Oclgrind. It pays for each instruction, so they work on the widest vectors.

kernel void copy(global const uint16 *src, global uint16 *dst) {
    dst[get_global_id(0)] = src[get_global_id(0)];
}

float sum_of(float16 v) {
    return dot(v.lo.lo + v.lo.hi + v.hi.lo + v.hi.hi, (float4)(1));
}

// A work-group of ITEMS takes a row, and each work-item keeps CHUNKS vectors of it.
kernel void layer_norm(global const half *x, global const half *gamma, global const half *beta, global half *out) {
    local float2 partial[ITEMS];
    const size_t item = get_local_id(0), row = get_group_id(0) * ITEMS * CHUNKS;
    float16 values[CHUNKS], totals = 0, squares = 0;
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        values[chunk] = vload_half16(row + chunk * ITEMS + item, x);
        totals += values[chunk];
        squares += values[chunk] * values[chunk];
    }
    partial[item] = (float2)(sum_of(totals), sum_of(squares));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = ITEMS / 2; step; step /= 2) {
        if (item < step)
            partial[item] += partial[item + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float2 moments = partial[0] / (16 * ITEMS * CHUNKS);
    const float scale = rsqrt(moments.y - moments.x * moments.x + EPSILON);
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        const size_t at = chunk * ITEMS + item;
        const float16 normal = (values[chunk] - moments.x) * scale;
        vstore_half16(normal * vload_half16(at, gamma) + vload_half16(at, beta), row + at, out);
    }
}

// A work-item keeps ROWS x 16 of the result, and takes 16 of K at a step.
kernel void gemm(global const half *a, global const half *b, global half *out, int width, int depth) {
    const size_t column = get_global_id(0), top = get_global_id(1) * ROWS;
    float16 totals[ROWS] = {0};
    for (int at = 0; at < depth; at += 16) {
        float16 left[ROWS];
        #pragma unroll
        for (int row = 0; row < ROWS; row++)
            left[row] = vload_half16(0, a + (top + row) * depth + at);
        #pragma unroll
        for (int k = 0; k < 16; k++) {
            const float16 right = vload_half16(column, b + (at + k) * width);
            #pragma unroll
            for (int row = 0; row < ROWS; row++)
                totals[row] += left[row][k] * right;
        }
    }
    #pragma unroll
    for (int row = 0; row < ROWS; row++)
        vstore_half16(totals[row], column, out + (top + row) * width);
}

// Every work-item writes the same element, which Oclgrind must report.
kernel void race(global int *out) {
    *out = get_global_id(0);
}
