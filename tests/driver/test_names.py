"""Kernels' names. The mangled ones are as icpx makes them."""

import pytest

from xesim.driver.names import shorten


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("scale", "scale"),
        ("_ZTSZ4mainE5Scale", "Scale"),
        ("_ZTSZ5zerosIfEPT_RN4sycl3_V15queueEiEUliE_", "zeros<float>::lambda#1"),
        ("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_", "main::lambda#2::lambda#1"),
        ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZ4mainE5ScaleEE", "Scale"),
        ("_ZTSN7cutlass9reference6device27BlockCompareEqualKernelNameIfEE", "BlockCompareEqualKernelName<float>"),
        ("_ZTSN1a4sortIdNS_2py12_GLOBAL__N_14LessIdEEEE", "sort<double, Less<double>>"),
        ("_ZTS4GemmI" + "4TileI" * 400 + "f" + "E" * 401, "Gemm<" + "Tile<" * 8 + "..." + ">" * 9),
        ("_ZQ5scaleQ", "scale"),
        ("x" * 500, "x" * 69 + "..."),
    ],
    ids=lambda each: each[:30],
)
def test_a_name_is_demangled_and_short(name, short):
    assert shorten(name) == short
