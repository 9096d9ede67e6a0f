// The surface comes from the arguments, so that one kernel can break each of its rules. "!" marks the finding's line.

__attribute__((intel_reqd_sub_group_size(16)))
kernel void load(global uchar* a, global ushort8* y, int skew, int width, int height, int pitch, int x, int row) {
  ushort8 block;
  intel_sub_group_2d_block_read_16b_8r16x1c(a + skew, width, height, pitch, (int2)(x, row), (private ushort*)&block);  // !
  y[get_global_id(0)] = block;
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void overlapping_stores(global float* y, int width, int height, int step) {
  uint8 block = get_global_id(0);
  int2 corner = (int2)(16, step * get_group_id(0));
  intel_sub_group_2d_block_write_32b_8r16x1c(y, 4 * width, height, 4 * width, corner, (private uint*)&block);  // ! ?
}

ulong4 __builtin_IB_subgroup_block_read_flat_transpose_u64_k4(long, int, int, int, int2);

__attribute__((intel_reqd_sub_group_size(16)))
kernel void transposes_qwords(global ulong* a, global ulong* y, int x) {
  y[get_global_id(0)] = __builtin_IB_subgroup_block_read_flat_transpose_u64_k4((long)a, 63, 7, 63, (int2)(x, 0)).x;  // !
}

__attribute__((overloadable)) float8 intel_sub_group_e5m2_e5m2_matrix_mad_k32(short8, int8, float8);

__attribute__((intel_reqd_sub_group_size(16)))
kernel void multiplies_fp8(global int8* factors, global float8* sums) {
  int i = get_global_id(0);
  short8 a = as_short8(factors[i].lo);
#if FAULTY
  sums[i] = intel_sub_group_e5m2_e5m2_matrix_mad_k32(a, factors[i], sums[i]);  // !
#else
  sums[i] = intel_sub_group_f16_f16_matrix_mad_k16(a, factors[i], sums[i]);
#endif
}
