// Each kernel has one fault if FAULTY is 1, and none if it is 0. "!" marks the finding's line, and "?" its other one.

#include <assert.h>

kernel void unguarded(global const float* x, global float* y, int n) {
  int i = get_global_id(0);
  if (FAULTY || i < n)
    y[i] = x[i % n];  // !
}

kernel void left_neighbour(global const float* x, global float* y) {
  int row = get_global_id(1), column = get_global_id(0), at = row * get_global_size(0) + column;
  int left = FAULTY ? at - 1 : max(at - 1, 0);
  y[at] = x[left];  // !
}

kernel void one_per_group(global const float* scales, global float* y) {
  float scale = scales[get_group_id(0) + FAULTY];  // !
  y[get_global_id(0)] = scale;
}

float element(global const float* x, int i) {
  return x[i];  // !
}

kernel void through_a_helper(global const float* x, global float* y) {
  int i = get_global_id(0);
  y[i] = element(x, i + FAULTY);
}

__attribute__((noinline)) float summed(global const float* x, int i, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++)
    sum += x[i + k];  // !
  return sum;
}

kernel void through_a_call(global const float* x, global float* y, int n) {
  int i = get_global_id(0);
  y[i] = summed(x, i / 2, n) * summed(x, FAULTY ? i : i / 4, n);
}

kernel void optional_bias(global const float* bias, global float* y) {
  int i = get_global_id(0);
  if (FAULTY || bias)
    y[i] += bias[i];  // !
}

kernel void ignores_the_pitch(global float* y, int pitch) {
  int row = get_global_id(1), column = get_global_id(0);
  y[row * (FAULTY ? get_global_size(0) : pitch) + column] = 1;  // !
}

constant int table[4] = {1, 2, 3, 4};

kernel void casts_constness_away(global int* y, ulong zero) {
  int i = get_global_id(0);
  global int* p = (global int*)((ulong)(FAULTY ? (ulong)table : (ulong)y) + zero);
  p[i % 4] = 7;  // !
}

kernel void past_a_table(global int* y) {
  int i = get_global_id(0);
  y[i] = table[i % (4 + FAULTY)];  // !
}

kernel void short_local_array(global float* y) {
  local float partial[FAULTY ? 48 : 64];
  int l = get_local_id(0);
  partial[l] = l;  // !
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = partial[l % 48];
}

kernel void short_local_argument(global float* y, local float* scratch) {
  int l = get_local_id(0);
  scratch[l + FAULTY] = l;  // !
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = scratch[1 + l / 2];
}

kernel void past_two_local_arrays(global float* y) {
  local float first[64], second[64];
  int l = get_local_id(0);
  first[l] = second[l] = l;
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = first[63 - l] + second[l + 64 * FAULTY];  // !
}

kernel void unwritten_local(global float* y) {
  local float tile[8][8];
  local int counts[64];
  int l = get_local_id(0);
  counts[l] = l;
  if (!FAULTY || l != 19)
    tile[l / 8][l % 8] = l;
  barrier(CLK_LOCAL_MEM_FENCE);
  float v = tile[l % 8][l / 8];  // !
  y[l] = v + counts[63 - l];  // ?
}

kernel void unwritten_private(global float* y, int n) {
  float own[200];
  int i = get_global_id(0);
  for (int k = 0; k < n - FAULTY; k++)
    own[k] = k * i;
  y[i] = own[i % n];  // !
}

kernel void past_a_small_private_array(global const float* x, global float* y) {
  float own[16];
  int i = get_global_id(0);
  for (int k = 0; k < 16; k++)
    own[k] = x[i] * k;
  y[i] = own[FAULTY ? i : i % 16];  // !
}

kernel void past_a_large_private_array(global float* y, int n) {
  float own[200];
  int i = get_global_id(0);
  for (int k = 0; k < n + 100 * FAULTY; k++)
    own[k] = k * i;  // !
  y[i] = own[i % n];
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void shuffles_too_far(global const float* x, global float* y) {
  int i = get_global_id(0), next = get_sub_group_local_id() + 1;
  y[i] = intel_sub_group_shuffle(x[i], FAULTY ? next : next % 16);  // !
}

kernel void follows_a_wild_pointer(global const ulong* links, global float* y) {
  int i = get_global_id(0);
  y[i] = FAULTY ? *(global const float*)links[i] : links[i];  // !
}

kernel void chooses_a_buffer(global const float* x, global const float* other, global float* y) {
  int i = get_global_id(0);
  y[i] = (i % 2 ? other : x)[i / (FAULTY ? 1 : 2)];  // !
}

kernel void undefined_index(global const float* x, global float* y) {
  local int order[64];
  int l = get_local_id(0);
  if (!FAULTY || l < 40)
    order[l] = l;
  barrier(CLK_LOCAL_MEM_FENCE);
  int from = order[63 - l];  // !
  y[l] = x[from & 63];  // ?
}

kernel void undefined_branch(global float* y) {
  local int marks[64];
  int l = get_local_id(0);
  if (!FAULTY || l < 40)
    marks[l] = l % 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (marks[63 - l])  // !
    y[l] = 0;
}

kernel void undefined_and_unused(global float* y, int n) {
  local float staged[64];
  int l = get_local_id(0);
  if (l < n)
    staged[l] = y[l];
  barrier(CLK_LOCAL_MEM_FENCE);
  float doubled = 2 * ((volatile local float*)staged)[63 - l];  // !
  y[l] = FAULTY || 63 - l < n ? doubled : 0;  // ?
}

kernel void too_much_local(global float* y, local float* scratch) {
  local float own[64];
  int l = get_local_id(0);
  scratch[l] = own[l] = l;
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = scratch[63 - l] + own[63 - l];
}

kernel void shares_a_value(global int* y) {
  int i = get_global_id(0);
  y[i / 2] = FAULTY ? i : i / 2;  // ! ?
}

kernel void shares_a_local(global int* y) {
  local int last[2];
  int l = get_local_id(0);
  last[l / 32] = FAULTY ? l : l / 32;  // ! ?
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = last[l % 2];
}

kernel void all_write_one_word(global int* y) {
  if (FAULTY || get_global_id(0) == 0)
    y[0] = get_global_id(0);  // ! ?
}

kernel void shares_an_address(global int* y) {
  int i = get_global_id(0);
  y[FAULTY ? i / 2 : i] = i;  // ! ?
}

kernel void crooked_atomic(global char* bytes) {
  atomic_add((global int*)(bytes + 2 * FAULTY) + get_global_id(0), 1);  // !
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void crooked_block(global const char* bytes, global uint* y, int skew) {
  y[get_global_id(0)] = intel_sub_group_block_read((global const uint*)(bytes + (FAULTY ? skew : 0)));  // !
}

kernel void asserts(global const int* x) {
  assert(x[get_global_id(0)] < (FAULTY ? 40 : 64));  // !
}
