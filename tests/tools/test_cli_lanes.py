"""`xesim layout` with the names of sycl-tla, OpenCL C and Triton."""

import math
import pathlib
import random
import shlex

import pytest

import xesim as xe
from tests.fuzz.texts import assert_is_clear, damaged
from tests.lanes.test_layouts import triton
from xesim.lanes.lookup import operands_named
from xesim.lanes.names import EXAMPLES

DPAS = "XE_DPAS_TT<8, float, bfloat16_t>"


@pytest.fixture
def layout(xesim):
    return lambda line: xesim("layout", shlex.split(line))


@pytest.mark.parametrize(
    ("spelt", "name"),
    [
        ("using Copy = cute::XE_LOAD_2D_VNNI< 16,32 , 32u, (int)16 >;", "XE_LOAD_2D_VNNI<16, 32, 32, 16>"),
        ("xe_load_2d(16,8,16)", "XE_LOAD_2D<16, 8, 16>"),
        ("Copy_Traits<XE_STORE_2D<32, 8, 16>, C<1>, C<0>>", "XE_STORE_2D<32, 8, 16>"),
        ("xe_2d_packed_u8x8x32_ld_n", "XE_2D_Packed_U8x8x32_LD_N"),
        ("2d_block_read_16b_8r16x2c(a, 64, 8, 64, at, b);", "intel_sub_group_2d_block_read_16b_8r16x2c"),
        ("lsc_load_block2d.ugm (M1, 1) V44:d16.2x16x8nn flat[V46]", "d16.2x16x8nn"),
    ],
)
def test_spellings_of_a_load(xesim, spelt, name):
    status, out, _ = xesim("layout", [spelt])
    assert (status, out.splitlines()[0]) == (0, name)


@pytest.mark.parametrize(
    ("spelt", "name"),
    [
        ("MMA_Atom<XE_DPAS_TT<8, float, cutlass::half_t>>", "XE_DPAS_TT<8, fp32, fp16>"),
        (
            "XE_DPAS_TT<4, int, signed char, cutlass::integer_subbyte<4, false>, int>",
            "XE_DPAS_TT<4, int32, int8, uint4, int32>",
        ),
        ("xe_8x16x16_f32bf16bf16f32_tt", "XE_8x16x16_F32BF16BF16F32_TT"),
        ("c = intel_sub_group_u8_i4_matrix_mad_k32(a, b, c)", "intel_sub_group_u8_i4_matrix_mad_k32"),
    ],
)
def test_a_dpas_shows_all_three_operands(xesim, spelt, name):
    status, out, _ = xesim("layout", [spelt])
    assert (status, [each for each in out.splitlines() if name in each]) == (0, [f"{each} of {name}" for each in "ABC"])


def test_questions(layout):
    assert layout("'XE_LOAD_2D<16, 8, 32>' --element 1,18").out == (
        "In the raw register order, value 3 of lane 2 is row 1, column 18.\n"
    )
    assert layout("'XE_LOAD_2D<16, 8, 32>' --order builtin --holder 2,3").out == (
        "In the builtins' distribution, value 3 of lane 2 is row 1, column 5.\n"
    )
    assert (
        "lane 19 (lane 3 of sub-group 1) is m 9, n 3"
        in layout(f"'{triton([2, 1], [1, 1])}' --operand c --element 9,3").out
    )
    assert "value 1 of lane 3 is m 1, n 3" in layout(f"'{DPAS}' --arch dg2 --operand C --element 1,3").out


def test_a_tile_by_lane(layout):
    expected = xe.lane_layout(xe.TileDesc(16, 8, 16, 8, "vnni_tiled"), dtype="int8")
    assert layout("'tile_t<int8_t, tile_desc_t<16, 8, 16, 8, vnni_tiled>>' --lanes 16").out == f"{expected}\n"


def test_a_fit_decides_the_status(layout):
    assert layout(f"'XE_LOAD_2D_VNNI<16, 16, 16>' --fit '{DPAS}' --operand b").status == 0
    assert layout(f"XE_2D_U16x16x16_LD_V --fit '{triton([2, 2], [4, 2])}' --operand b").status == 0
    assert layout("--tile 16x32 --reg-layout vnni_tiled --fit 'XE_DPAS_TT<8, int, int8_t>' --operand b").status == 0
    assert layout(f"'XE_LOAD_2D_VNNI<16, 16, 16>' --fit '{DPAS}' --operand b --mem-layout col_major").status == 1
    assert layout(f"'XE_LOAD_2D<16, 16, 16>' --fit '{DPAS}' --operand b --save fit.svg").status == 1
    assert 'data-meaning="wrong lane"' in pathlib.Path("fit.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("XE_LOAD_2D", "The nearest form is XE_LOAD_2D<Bits, Height, Width, BlockWidth = Width>"),
        ("'XE_LOAD2D_VNI<16, 16, 16>'", "The nearest form is XE_LOAD_2D_VNNI<"),
        ("hello", "Names look like"),
        ("'XE_LOAD_2D<16, 8>'", "2 parameters are given"),
        ("'XE_LOAD_2D<16, TileM, 16>'", "'TileM' is not a number"),
        ("'XE_LOAD_2D<16, 8, 16>' --arch dg2", "dg2 has no 2D block messages"),
        ("'XE_LOAD_2D<4, 8, 16>'", "a message has 8, 16, 32 or 64"),
        ("'XE_LOAD_2D<16, 8, 32, 0>'", "multiple of BlockWidth"),
        ("'XE_LOAD_2D<16, 0, 16>'", "cannot state such a shape"),
        ("'XE_LOAD_2D<16, 64, 16>'", "[block2d-load-height]"),
        ("'XE_LOAD_2D_TRANSPOSE<16, 16, 8>'", "[block2d-transpose-element]"),
        ("'XE_LOAD_2D<8, 8, 32>' --dtype bf16", "cannot hold one of 16"),
        ("'XE_LOAD_2D<8, 8, 32>' --operand a", "operand does not apply"),
        ("'XE_LOAD_2D<8, 8, 32>' --lanes 12", "power of two"),
        ("'XE_PREFETCH_2D<16, 8, 32>'", "no lane holds"),
        ("XE_2D_U4x32x64_LD_N", "not among the legacy atoms"),
        ("'XE_DPAS_TT<9, float, half_t>'", "from 1 to 8 rows"),
        ("'XE_DPAS_TT<8, float, float>'", "does not multiply fp32 by fp32"),
        ("'XE_DPAS_TT<8, int, half_t>'", "summed in fp32 or fp16"),
        ("'XE_DPAS_TT<8, float, ElementA>'", "'ElementA' is not an element type"),
        ("XE_8x16x32_F32F16F16F32_TT", "K is 16"),
        (f"'{DPAS}' --save a.svg", "choose one of a, b, c with --operand"),
        (f"'{DPAS}' --fit 'XE_LOAD_2D<16, 8, 16>'", "name the load or the tile first"),
        (f"'XE_LOAD_2D<16, 8, 16>' --fit '{DPAS}'", "choose one of a, b, c with --operand"),
        ("'#ttig.dpas<{repeatCount = 8}>'", "has no systolicDepth"),
        ("'#ttg.dot_op<{opIdx = 0, parent = #mma}>'", "defines its parent"),
        (f"'{triton([1, 2, 2], [1, 1, 1])}'", "batched"),
        (f"'{triton([2, 2], [1, 1])}' --operand c --shape 48x16", "two powers of two"),
        (f"'{triton([2, 2], [1, 1])}' --operand c --shape 65536x65536", "the limit is 1,048,576"),
    ],
)
def test_refusals(layout, line, message):
    status, out, err = layout(line)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    "name", [*EXAMPLES, "XE_2D_U16x8x16_LD_N", "XE_8x16x8_F32TF32TF32F32_TT", triton([2, 2], [1, 2])]
)
def test_a_damaged_name_gets_a_layout_or_a_clear_error(name):
    choose = random.Random(0)
    for _ in range(100):
        text = damaged(choose, name, ("0", "64", "999999", "-1", "<", ",", "_", "x", "tensor<0x4x", "opIdx = 1"))
        try:
            layouts = [xe.lane_layout(text, each) for each in operands_named(text)]
        except ValueError as error:
            assert_is_clear(str(error))
        else:
            assert all(set(range(math.prod(each.shape))) <= set(each.elements.flat) for each in layouts)
