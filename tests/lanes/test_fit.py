"""Whether a load fits an operand, against multiplying what the load leaves in registers."""

import numpy as np
import pytest

import xesim as xe

BF16 = "XE_DPAS_TT<8, float, bfloat16_t>"


def fit(load, dpas, operand, mem_layout=None, **options):
    load = xe.lane_layout(load, **options)
    return xe.lane_fit(load, xe.lane_layout(dpas, operand, order=load.order), mem_layout)


@pytest.mark.parametrize("reg_layout", ["tiled", "vnni_tiled", "transpose_tiled"])
@pytest.mark.parametrize("block", [(16, 16), (16, 8), (8, 16)])
def test_a_tile_fits_just_when_its_registers_multiply_rightly(reg_layout, block):
    random, desc = np.random.default_rng(0), xe.TileDesc(16, 16, *block, reg_layout)
    a, b = (random.integers(0, 8, shape).astype(np.float16) for shape in ((8, 16), (16, 16)))
    registers = np.empty(256, np.float16)
    registers[desc.register_index(2)] = b
    product = xe.dpas(None, a=xe.vector(a.ravel()), b=xe.vector(registers)).numpy().reshape(8, 16)
    assert bool(fit(desc, "XE_DPAS_TT<8, float, half_t>", "b")) == np.array_equal(product, a @ b)


@pytest.mark.parametrize(
    ("load", "dpas", "operand", "fits"),
    [
        ("XE_LOAD_2D<16, 32, 32, 16>", BF16, "a", True),
        ("XE_LOAD_2D<16, 32, 32>", BF16, "a", False),
        ("XE_LOAD_2D<16, 1, 32, 16>", "XE_DPAS_TT<1, float, half_t>", "a", True),
        ("XE_LOAD_2D_VNNI<16, 32, 32, 16>", BF16, "b", True),
        ("XE_LOAD_2D_VNNI<16, 8, 16>", BF16, "b", False),
        ("XE_LOAD_2D_TRANSPOSE<32, 16, 8>", BF16, "b", True),
        ("XE_LOAD_2D_TRANSPOSE<32, 16, 8>", "XE_DPAS_TT<8, int32_t, int4_t>", "b", True),
        ("XE_LOAD_2D_TRANSPOSE<32, 32, 8>", BF16, "b", False),
        ("XE_LOAD_2D_VNNI<8, 32, 16>", "XE_DPAS_TT<8, int32_t, int8_t, int4_t>", "b", False),
        ("XE_STORE_2D<32, 8, 16>", BF16, "d", True),
        ("XE_2D_U16x16x16_LD_N", BF16, "b", True),
        ("XE_LOAD_2D<16, 16, 16>", BF16, "b", False),
    ],
)
def test_atoms(load, dpas, operand, fits):
    found = fit(load, dpas, operand)
    assert found.fits == fits
    assert (" fits " in str(found).splitlines()[0]) == fits


def test_a_fit_says_which_values_are_which_operand():
    rows = [line.split() for line in str(fit("XE_LOAD_2D<16, 16, 32, 16>", BF16, "a")).splitlines()]
    at = rows.index(["values", "m", "k"])
    assert rows[at + 2 : at + 4] == [["8:16", "8:16", "0:16"], ["16:24", "0:8", "16:32"]]


def test_the_difference():
    found = fit("XE_LOAD_2D<16, 8, 32>", BF16, "a")
    assert not found.wrong_lanes.any()
    assert np.argwhere(~found.wrong_values).tolist() == [
        [row, 16 * (row > 0) + at] for row in (0, 7) for at in range(16)
    ]
    assert "Row 0, column 16 is value 1 of lane 0, and DPAS takes it from value 8 of lane 0" in " ".join(
        str(found).split()
    )


@pytest.mark.parametrize(
    ("load", "options", "words"),
    [
        (
            "XE_LOAD_2D_VNNI<16, 8, 16>",
            {},
            "not whole operands, which take 16 x 16 of memory. Those that it has are in",
        ),
        ("XE_2D_U16x16x16_LD_N", {}, "the compiler has to add moves"),
        ("XE_2D_U8x32x16_LD_V", {"dtype": "e4m3"}, "each value is converted from 8 bits to 16"),
        ("XE_LOAD_2D_TRANSPOSE<32, 16, 8>", {}, "col_major: its rows are n and its columns are k"),
    ],
)
def test_what_a_verdict_rests_on_is_said(load, options, words):
    assert words in " ".join(str(fit(load, BF16, "b", **options)).split())


@pytest.mark.parametrize(("operand", "fits"), [("a", True), ("b", False)])
def test_a_result_as_the_next_operand(operand, fits):
    assert xe.lane_fit(xe.lane_layout(BF16, "d"), xe.lane_layout(BF16, operand)).fits == fits


def test_the_two_orders_are_not_mixed():
    with pytest.raises(ValueError, match="give both one order"):
        xe.lane_fit(xe.lane_layout("XE_2D_U16x16x16_LD_V"), xe.lane_layout(BF16, "b"))
