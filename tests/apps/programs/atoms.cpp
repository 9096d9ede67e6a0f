// Prints the thread-value layouts that sycl-tla's traits give its atoms. It runs on the host alone.
// A line is: atom | element type or operand | layout.

#include <cute/tensor.hpp>

using namespace cute;

template <class Layout>
void show(const char *atom, const char *detail, Layout layout) {
    printf("%s|%s|", atom, detail);
    print(coalesce(layout, Step<_1, _1>{}));
    printf("\n");
}

template <class Value, class Op>
void show_copy(const char *atom, const char *type) {
    using Traits = Copy_Traits<Op, _1, _0, Value, Stride<_0, _0>>;
    show(atom, type, typename Copy_Atom<Traits, Value>::ValLayoutRef{});
}

template <class Op>
void show_mma(const char *atom) {
    show(atom, "a", typename MMA_Traits<Op>::ALayout{});
    show(atom, "b", typename MMA_Traits<Op>::BLayout{});
    show(atom, "c", typename MMA_Traits<Op>::CLayout{});
}

#define COPY(Value, ...) show_copy<Value, __VA_ARGS__>(#__VA_ARGS__, #Value)
#define MMA(...) show_mma<__VA_ARGS__>(#__VA_ARGS__)
#define LEGACY_MMA(rest) MMA(XE_1x##rest); MMA(XE_2x##rest); MMA(XE_4x##rest); MMA(XE_8x##rest)

int main() {
#ifndef __SYCL_DEVICE_ONLY__  // which halves the build
    COPY(half_t, XE_LOAD_2D<16, 1, 16>);
    COPY(half_t, XE_LOAD_2D<16, 8, 16>);
    COPY(half_t, XE_LOAD_2D<16, 24, 16>);
    COPY(half_t, XE_LOAD_2D<16, 8, 8>);
    COPY(half_t, XE_LOAD_2D<16, 8, 32>);
    COPY(bfloat16_t, XE_LOAD_2D<16, 32, 32, 16>);
    COPY(half_t, XE_LOAD_2D<16, 8, 32, 8>);
    COPY(half_t, XE_LOAD_2D<16, 1, 32, 16>);
    COPY(int8_t, XE_LOAD_2D<16, 8, 16>);
    COPY(uint4_t, XE_LOAD_2D<16, 16, 32>);
    COPY(int8_t, XE_LOAD_2D<8, 8, 32>);
    COPY(float_e4m3_t, XE_LOAD_2D<8, 32, 64, 32>);
    COPY(uint8_t, XE_LOAD_2D<8, 16, 64, 16>);
    COPY(uint8_t, XE_LOAD_2D<8, 4, 64>);
    COPY(int4_t, XE_LOAD_2D<8, 8, 32>);
    COPY(float, XE_LOAD_2D<32, 8, 16>);
    COPY(tfloat32_t, XE_LOAD_2D<32, 8, 8>);
    COPY(tfloat32_t, XE_LOAD_2D<32, 16, 16, 8>);
    COPY(half_t, XE_LOAD_2D<32, 8, 16>);
    COPY(double, XE_LOAD_2D<64, 8, 8>);

    COPY(half_t, XE_LOAD_2D_VNNI<16, 16, 16>);
    COPY(bfloat16_t, XE_LOAD_2D_VNNI<16, 32, 32, 16>);
    COPY(half_t, XE_LOAD_2D_VNNI<16, 16, 32>);
    COPY(half_t, XE_LOAD_2D_VNNI<16, 8, 8>);
    COPY(int8_t, XE_LOAD_2D_VNNI<8, 32, 16>);
    COPY(uint8_t, XE_LOAD_2D_VNNI<8, 32, 64, 16>);
    COPY(uint4_t, XE_LOAD_2D_VNNI<8, 32, 16>);
    COPY(uint8_t, XE_LOAD_2D_VNNI<16, 16, 16>);

    COPY(float, XE_LOAD_2D_TRANSPOSE<32, 16, 8>);
    COPY(float, XE_LOAD_2D_TRANSPOSE<32, 32, 8>);
    COPY(float, XE_LOAD_2D_TRANSPOSE<32, 8, 4>);
    COPY(half_t, XE_LOAD_2D_TRANSPOSE<32, 16, 8>);
    COPY(half_t, XE_LOAD_2D_TRANSPOSE<32, 32, 8>);
    COPY(int8_t, XE_LOAD_2D_TRANSPOSE<32, 16, 8>);
    COPY(uint4_t, XE_LOAD_2D_TRANSPOSE<32, 16, 8>);
    COPY(double, XE_LOAD_2D_TRANSPOSE<64, 8, 2>);

    COPY(float, XE_STORE_2D<32, 8, 16>);
    COPY(half_t, XE_STORE_2D<16, 8, 16>);
    COPY(half_t, XE_STORE_2D<16, 4, 32>);
    COPY(int8_t, XE_STORE_2D<8, 8, 64>);

    MMA(XE_DPAS_TT<8, float, bfloat16_t>);
    MMA(XE_DPAS_TT<3, float, half_t>);
    MMA(XE_DPAS_TT<1, half_t, half_t>);
    MMA(XE_DPAS_TT<4, bfloat16_t, bfloat16_t, bfloat16_t, float>);
    MMA(XE_DPAS_TT<8, float, tfloat32_t>);
    MMA(XE_DPAS_TT<2, float, tfloat32_t>);
    MMA(XE_DPAS_TT<8, int32_t, int8_t>);
    MMA(XE_DPAS_TT<4, int32_t, uint8_t, int8_t>);
    MMA(XE_DPAS_TT<8, int32_t, int8_t, int4_t>);
    MMA(XE_DPAS_TT<8, int32_t, uint4_t, uint8_t>);
    MMA(XE_DPAS_TT<8, uint32_t, uint4_t>);

    LEGACY_MMA(16x16_F32BF16BF16F32_TT);
    LEGACY_MMA(16x16_BF16BF16BF16BF16_TT);
    LEGACY_MMA(16x16_F32F16F16F32_TT);
    LEGACY_MMA(16x16_F16F16F16F16_TT);
    LEGACY_MMA(16x32_S32S8S8S32_TT);
    LEGACY_MMA(16x32_S32U8U8S32_TT);
    LEGACY_MMA(16x8_F32TF32TF32F32_TT);
#endif
}
