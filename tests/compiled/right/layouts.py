"""Padding, narrow elements, and loads that a compiler may widen or merge up to the end of a small array."""

import numpy as np

from tests.compiled.right import numbers, right, same

PADDED = np.dtype([("tag", "i1"), ("value", "f4"), ("count", "i2"), ("key", "i8")], align=True)


@right("""
kernel void NAME(global const float *x, global float3 *y) {
    int i = get_global_id(0);
    float3 v;
    v.x = x[i]; v.y = x[i] * 2; v.z = i;
    y[i] = v;
}""")
def float3_built_by_parts(run):
    x, y = numbers(40, "f4"), np.zeros((40, 4), "f4")
    run(x, y, size=40)
    same(y[:, :3], np.stack([x, 2 * x, np.arange(40)], 1))


@right("""
kernel void NAME(global const float3 *a, global const float3 *b, global float3 *y) {
    local float3 staged[32];
    int i = get_local_id(0);
    staged[i] = cross(a[i], b[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = staged[31 - i] + dot(a[i], b[i]);
}""")
def float3_through_slm(run):
    (a, b), y = numbers((2, 32, 4), "f4"), np.zeros((32, 4), "f4")
    run(a.copy(), b.copy(), y, size=32)
    same(y[:, :3], np.cross(a[:, :3], b[:, :3])[::-1] + (a * b)[:, :3].sum(1, keepdims=True))


@right("""
kernel void NAME(global const uchar *rgb, global uchar *bgr, global const short *xyz, global short *zyx) {
    int i = get_global_id(0);
    vstore3(vload3(i, rgb).zyx, i, bgr);
    vstore3(vload3(i, xyz).zyx, i, zyx);
}""")
def packed_triples(run):
    rgb, xyz = numbers((21, 3), "u1"), numbers((21, 3), "i2")
    bgr, zyx = np.zeros_like(rgb), np.zeros_like(xyz)
    run(rgb, bgr, xyz, zyx, size=21)
    same((bgr, zyx), (rgb[:, ::-1], xyz[:, ::-1]))


@right("""
kernel void NAME(global const uchar *rgb, global uchar *grey) {
    size_t i = get_global_id(0);
    global const uchar *p = rgb + 3 * i;
    grey[i] = (p[0] + 2 * p[1] + p[2]) / 4;
}""")
def neighbouring_bytes(run):
    rgb, grey = numbers((21, 3), "u1"), np.zeros(21, "u1")
    run(rgb, grey, size=21)
    same(grey, rgb @ [1, 2, 1] // 4)


@right("""
typedef struct { char tag; float value; short count; long key; } NAME_t;
NAME_t NAME_make(int i, float x) { NAME_t r; r.tag = i; r.value = x; r.count = 2 * i; r.key = -i; return r; }
kernel void NAME(global const float *x, global NAME_t *y) {
    int i = get_global_id(0);
    y[i] = NAME_make(i, x[i]);
}""")
def padded_struct_stored_whole(run):
    x, y, i = numbers(24, "f4"), np.zeros(24, PADDED), np.arange(24)
    run(x, y, size=24)
    same([y[name] for name in PADDED.names], [i, x, 2 * i, -i])


@right("""
typedef struct { char tag; float value; short count; long key; } NAME_t;
kernel void NAME(global const float *x, global NAME_t *y) {
    local NAME_t staged[32];
    int i = get_local_id(0);
    staged[i].tag = i; staged[i].value = x[i]; staged[i].count = 7; staged[i].key = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = staged[31 - i];
}""")
def padded_struct_through_slm(run):
    x, y, i = numbers(32, "f4"), np.zeros(32, PADDED), np.arange(32)
    run(x, y, size=32)
    same([y[name][::-1] for name in PADDED.names], [i, x, 0 * i + 7, i])


@right("""
typedef struct { char tag; float value; short count; long key; } NAME_t;
typedef struct { int weights[5]; } NAME_table;
kernel void NAME(NAME_t p, NAME_table table, char c, short s, global long *y) {
    int i = get_global_id(0);
    y[i] = p.tag + (int)p.value * p.count + p.key + table.weights[i % 5] * c + s;
}""")
def structs_by_value(run):
    weights, y = numbers(5), np.zeros(20, "i8")
    run(np.array([(3, 2, 5, 1 << 40)], PADDED)[0], weights.tobytes(), np.int8(-2), np.int16(300), y, size=20)
    same(y, 313 + (1 << 40) - 2 * np.tile(weights, 4).astype("i8"))


@right("""
typedef struct { int key; int unused; int value; } NAME_t;
kernel void NAME(global NAME_t *items, global int *y) {
    int i = get_global_id(0);
    y[i] = items[i].key + items[i].value;
    items[(i + 32) % 64].unused = i;
}""")
def field_between_two_that_are_read(run):
    items, y = numbers((64, 3)), np.zeros(64, "i4")
    run(items, y, size=64, local=16)
    same((y, items[:, 1]), (items[:, 0] + items[:, 2], (np.arange(64) + 32) % 64))


@right("""
kernel void NAME(constant char *c, constant short *s, global const char *restrict g, global int *y) {
    int i = get_global_id(0);
    y[i] = (c[0] + c[1] * i + c[2]) * s[0] + s[2] + g[4] + g[get_group_id(0)];
}""")
def uniform_loads_of_the_last_bytes(run):
    c, s, g, y, i = numbers(3, "i1"), numbers(3, "i2"), numbers(5, "i1"), np.zeros(80, "i4"), np.arange(80)
    run(c, s, g, y, size=80, local=16)
    (c0, c1, c2), (s0, _, s2) = c.tolist(), s.tolist()
    same(y, (c0 + c1 * i + c2) * s0 + s2 + g[4] + g[i // 16])


@right("""
kernel void NAME(constant float *five, global const float *restrict seven, global const float *x, global float *y) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 5; k++) sum += five[k] * x[i + k];
    for (int k = 0; k < 7; k++) sum += seven[k] * x[i + k];
    y[i] = sum;
}""")
def filter_taps_that_end_the_array(run):
    five, seven, x, y = numbers(5, "f4"), numbers(7, "f4"), numbers(39, "f4"), np.zeros(33, "f4")
    run(five, seven, x, y, size=33)
    same(y, np.correlate(x, five)[:33] + np.correlate(x, seven))


@right("""
kernel void NAME(constant float *taps, int count, global float *y) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < count; k++) sum += taps[k] * (i + k);
    if (count > 8) sum += taps[8] + taps[9];
    y[i] = sum + taps[0];
}""")
def constant_loads_that_a_count_guards(run):
    taps, y = numbers(3, "f4"), np.zeros(16, "f4")
    run(taps, np.int32(3), y, size=16)
    same(y, np.correlate(np.arange(18), taps) + taps[0])


@right("""
constant uchar NAME_bits[5] = {1, 3, 7, 15, 31};
constant char NAME_text[] = "abcdef";
kernel void NAME(global int *y, int n) {
    int i = get_global_id(0);
    y[i] = NAME_bits[i % 5] + NAME_bits[n] + NAME_text[n + 2] + NAME_text[i % 7];
}""")
def tables_of_bytes(run):
    y, i = np.zeros(35, "i4"), np.arange(35)
    run(y, np.int32(4), size=35)
    same(y, (2 << i % 5) - 1 + 31 + np.array(list(b"abcdef\0"))[i % 7])


@right("""
kernel void NAME(global char *bytes, global short *shorts, global half *halves, int n) {
    local char staged[37];
    int i = get_global_id(0);
    if (i < n) staged[i] = bytes[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i >= n) return;
    bytes[i] = staged[n - 1 - i];
    shorts[i] += staged[n - 1];
    vstore_half(vload_half(i, halves) * 2, i, halves);
}""")
def narrow_elements_in_place(run):
    arrays = [numbers(37, dtype) for dtype in ("i1", "i2", "f2")]
    x = numbers(37)
    run(*arrays, np.int32(37), size=64)
    same(arrays, [x[::-1], x + x[-1], 2 * x])


@right("""
kernel void NAME(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    float left = i > 0 && i <= n ? x[i - 1] : 0, right = i + 1 < n ? x[i + 1] : 0;
    if (i < n) y[i] = left + x[i] + right;
}""")
def stencil_with_guarded_edges(run):
    x, y = numbers(45, "f4"), np.zeros(45, "f4")
    run(x, y, np.int32(45), size=64, local=32)
    same(y, np.convolve(x, [1, 1, 1], "same"))


@right("""
kernel void NAME(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = x[4 * i] + x[4 * i + 2] + vload4(0, x + i + 1).w;
}""")
def strided_and_unaligned_vectors(run):
    x, y = numbers(79, "f4"), np.zeros(20, "f4")
    run(x, y, size=20)
    same(y, x[::4] + x[2::4] + x[4:24])


@right("""
kernel void NAME(global const int *x, global int *y, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1), layer = get_global_id(2);
    if (column < width && row < height)
        y[(layer * width + column) * height + row] =
            x[(layer * height + row) * width + column] + get_local_id(2) + 10 * get_group_id(1) + 100 * get_work_dim();
}""")
def three_dimensions(run):
    x, y = numbers((4, 5, 11)), np.zeros((4, 11, 5), "i4")
    run(x, y, np.int32(11), np.int32(5), size=(12, 6, 4), local=(4, 3, 2))
    layer, _, row = np.indices(y.shape)
    same(y, x.transpose(0, 2, 1) + layer % 2 + 10 * (row // 3) + 300)


@right("""
kernel void NAME(global const uint *x, global const uint *divisors, global uint *y, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    uint hash = x[i] * 2654435761u;
    y[i] = x[(hash ^ hash >> 15) % n] + x[hash >> 28] + (divisors[i] ? x[i] / divisors[i] : 0);
}""")
def hashed_indices_and_guarded_division(run):
    x, divisors, y = numbers(27, "u4"), numbers(27, "u4") % 3, np.zeros(27, "u4")
    run(x, divisors, y, np.int32(27), size=32)
    hashes = x * np.uint32(2654435761)
    same(y, x[(hashes ^ hashes >> 15) % 27] + x[hashes >> 28] + (divisors > 0) * (x // divisors.clip(1)))


@right("""
typedef struct { char tag; int value; short count; } NAME_t;
kernel void NAME(global const int *x, global int *y, int n) {
    int i = get_global_id(0);
    NAME_t own[3];
    for (int k = 0; k < 3; k++) { own[k].tag = k; own[k].value = x[i]; own[k].count = i; }
    NAME_t chosen = own[x[i] % 3];
    chosen.count += 5;
    own[i % 3] = chosen;
    y[i] = own[i % 3].tag + 4 * own[n].count;
}""")
def small_fields_loaded_with_their_padding(run):
    x, y, i = numbers(24), np.zeros(24, "i4"), np.arange(24)
    run(x, y, np.int32(1), size=24)
    same(y, x % 3 + 4 * (i + 5 * (i % 3 == 1)))
