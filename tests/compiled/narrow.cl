// Xe3p's instructions for fp8, fp4 and int4, and its addresses.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel void
#define BUILTIN __attribute__((overloadable))

BUILTIN float8 intel_sub_group_e4m3_e5m2_matrix_mad_k32(short8, int8, float8);
BUILTIN short8 intel_sub_group_e2m1_e2m1_matrix_mad_k64_bf16(short8, int8, float8);
BUILTIN half __builtin_spirv_ConvertE4M3ToFP16EXT(char);
BUILTIN half __builtin_spirv_ConvertE5M2ToFP16EXT(char);
BUILTIN char __builtin_spirv_ConvertFP16ToE4M3EXT(half);
BUILTIN char __builtin_spirv_ConvertFP16ToE5M2EXT(half);
BUILTIN char __builtin_spirv_ClampConvertFP16ToE4M3INTEL(half);
BUILTIN char __builtin_spirv_ClampConvertFP16ToE5M2INTEL(half);
BUILTIN uchar4 __builtin_spirv_ConvertFP16ToE2M1INTEL(half8);
BUILTIN uchar4 __builtin_spirv_ConvertFP16ToInt4INTEL(half8);
uint intel_downscale_as_bf16_e2m1_mode_1(short2, short2);
uint intel_downscale_as_bf16_e2m1_mode_3(short2, short2);
uint4 intel_convert_as_i48_half8_as_uint4_packed(char4);
ushort2 intel_convert_as_e2m14_hfloat84_as_ushort2_packed(uchar2);
uchar intel_convert_as_e2m1_bfloat8_as_uchar(uchar);

// Each work-item's share of an operand lies together in memory.
#define PRODUCT(name, Result, Scale, call)                                                                       \
    KERNEL name(global short8 *a, global int8 *b, global Scale *of_a, global Scale *of_b, global float8 *c,      \
                global Result *out) {                                                                            \
        int i = get_sub_group_local_id();                                                                        \
        out[i] = call;                                                                                           \
    }

PRODUCT(fp8, float8, uchar, intel_sub_group_e4m3_e5m2_matrix_mad_k32(a[i], b[i], c[i]))
PRODUCT(fp4, short8, uchar2, intel_sub_group_e2m1_e2m1_matrix_mad_k64_bf16(a[i], b[i], c[i]))
PRODUCT(mxfp8, float8, uchar, intel_sub_group_hf8_bf8_scaled_matrix_mad_k32(a[i], b[i], c[i], of_a[i], of_b[i]))
PRODUCT(mxfp4, float8, uchar2, intel_sub_group_e2m1_e2m1_scaled_matrix_mad_k64(a[i], b[i], c[i], of_a[i], of_b[i]))

KERNEL to_fp8(global half *in, global char4 *out) {
    int i = get_global_id(0);
    out[i] = (char4)(__builtin_spirv_ConvertFP16ToE4M3EXT(in[i]), __builtin_spirv_ConvertFP16ToE5M2EXT(in[i]),
                     __builtin_spirv_ClampConvertFP16ToE4M3INTEL(in[i]),
                     __builtin_spirv_ClampConvertFP16ToE5M2INTEL(in[i]));
}

KERNEL from_fp8(global char *in, global half2 *out) {
    int i = get_global_id(0);
    out[i] = (half2)(__builtin_spirv_ConvertE4M3ToFP16EXT(in[i]), __builtin_spirv_ConvertE5M2ToFP16EXT(in[i]));
}

KERNEL to_4_bits(global half8 *in, global uchar4 *floats, global uchar4 *integers, global uint *interleaved) {
    int i = get_global_id(0);
    floats[i] = __builtin_spirv_ConvertFP16ToE2M1INTEL(in[i]);
    integers[i] = __builtin_spirv_ConvertFP16ToInt4INTEL(in[i]);
    short8 bits = as_short8(in[i]);
    interleaved[i] = intel_downscale_as_bf16_e2m1_mode_1(bits.s04, bits.s15) |
                     intel_downscale_as_bf16_e2m1_mode_3(bits.s26, bits.s37);
}

KERNEL from_4_bits(global uchar4 *in, global uint4 *halves, global ushort2 *bytes, global uchar *firsts) {
    int i = get_global_id(0);
    halves[i] = intel_convert_as_i48_half8_as_uint4_packed(as_char4(in[i]));
    bytes[i] = intel_convert_as_e2m14_hfloat84_as_ushort2_packed(in[i].s01);
    firsts[i] = intel_convert_as_e2m1_bfloat8_as_uchar(in[i].s0);
}

KERNEL indexed(global int *table, global int *signed_at, global uint *unsigned_at, global int2 *out) {
    int i = get_global_id(0);
    local int shared[16];
    shared[i] = table[unsigned_at[i]];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = (int2)((table + 16)[signed_at[i]], shared[15 - i]);
}
