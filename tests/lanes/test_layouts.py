"""Layouts by lane, against Khronos's specifications and against evaluating the notations that they print."""

import ast
import itertools
import re

import numpy as np
import pytest

import xesim as xe
from tests.device.native import specification
from tests.view.reading import grids

BUILTIN = "intel_sub_group_2d_block_"
NAMES = [
    "XE_LOAD_2D<16, 24, 32, 16>",
    "XE_LOAD_2D<8, 8, 64>",
    "XE_LOAD_2D_VNNI<8, 32, 64, 16>",
    "XE_LOAD_2D_TRANSPOSE<32, 32, 8>",
    "XE_2D_TF32x8x16_LD_N",
    "XE_2D_Packed_U8x4x64_LD_N",
]


def held(layout):
    return [[layout.element_at(lane, value) for value in range(layout.values)] for lane in range(layout.lanes)]


def flat(mode):
    return mode if isinstance(mode, tuple) else (mode,)


def cute_offsets(text):
    """By thread and value. In a mode, the first size runs fastest."""
    threads, values = (
        [np.dot(np.unravel_index(at, flat(sizes), order="F"), flat(strides)) for at in range(np.prod(sizes))]
        for sizes, strides in zip(*map(ast.literal_eval, text.split(":")), strict=True)
    )
    return np.add.outer(threads, values)


def bases(text):
    return {name: ast.literal_eval(each) for name, each in re.findall(r"(\w+) = (\[(?:\[.*?\])?\])", text)}


def linear_place(text, **numbers):
    place = np.zeros(2, int)
    for name, number in numbers.items():
        for bit, basis in enumerate(bases(text)[name]):
            place ^= np.multiply(basis, number >> bit & 1)
    return tuple(place)


@pytest.mark.parametrize("name", [each for each in specification.FUNCTIONS_2D if "prefetch" not in each])
def test_a_builtin_is_as_specified(name):
    verb, bits, rows, columns, blocks = specification.FUNCTIONS_2D[name]
    specified = [
        [place and (place[0], place[1] + block * columns) for block in range(blocks) for place in lane]
        for lane in specification.assign(verb, bits, rows, columns, 16)
    ]
    layout = xe.lane_layout(name)
    departs = name == f"{BUILTIN}read_transpose_32b_32r8x1c"  # tests/compiled shows what the compiler does
    assert (held(layout) == specified) != departs
    assert ("SPV_INTEL_2d_block_io says that it gets neighbouring rows" in " ".join(layout.remarks)) == departs


@pytest.mark.parametrize(
    ("name", "lane_1"),
    [
        ("read_32b_2r4x1c", [(0, 1), (1, 1)]),
        ("read_32b_4r2x1c", [(0, 1), (2, 1)]),
        ("read_32b_2r8x1c", [(0, 2), (0, 3), (1, 2), (1, 3)]),
        ("read_transpose_32b_4r2x1c", [(1, 0), (1, 1)]),
        ("read_transform_16b_2r4x1c", [(0, 1), (1, 1)]),
        ("read_transform_8b_4r4x1c", [(0, 1), (1, 1), (2, 1), (3, 1)]),
    ],
)
def test_the_examples_of_the_specification(name, lane_1):
    assert held(xe.lane_layout(BUILTIN + name, lanes=4))[1] == lane_1


@pytest.mark.parametrize(("kind", "depth"), [("tf32", 8), ("bf16", 16), ("e4m3", 32), ("u8", 32), ("e2m1", 64)])
def test_operands_are_as_specified(kind, depth):
    a, b, c = (xe.lane_layout(f"intel_sub_group_{kind}_{kind}_matrix_mad_k{depth}", each) for each in "abc")
    assert (a.shape, b.shape, c.shape) == ((8, depth), (depth, 16), (8, 16))
    for m, k, n in itertools.product(range(8), range(depth), (0, 5, 15)):
        lane, component, part = specification.owner_of_a(m, k, depth, 16)
        assert a.holder_of(m, k) == (lane, component * max(depth // 16, 1) + part)
        component, part = specification.place_in_b(k, depth)
        assert (b.holder_of(k, n), c.holder_of(m, n)) == ((n, component * depth // 8 + part), (n, m))


@pytest.mark.parametrize("reg_layout", ["tiled", "vnni_tiled", "transpose_tiled"])
def test_a_tile_is_dealt_from_its_registers(reg_layout):
    tile = xe.Tile(xe.uint16, xe.TileDesc(32, 12, 16, 8, reg_layout))
    tile.reg = xe.arange(32 * 12).astype(xe.uint16)
    layout = xe.lane_layout(tile)
    for place, register in np.ndenumerate(tile.numpy()):
        assert layout.holder_of(*place) == (register % 16, register // 16)


@pytest.mark.parametrize(("atom", "reg_layout"), [("XE_LOAD_2D", "tiled"), ("XE_LOAD_2D_VNNI", "vnni_tiled")])
def test_an_atom_is_a_tile_of_one_row_of_blocks(atom, reg_layout):
    assert held(xe.lane_layout(f"{atom}<16, 8, 32, 16>")) == held(xe.lane_layout(xe.TileDesc(32, 8, 16, 8, reg_layout)))


@pytest.mark.parametrize(("name", "dtype", "order"), list(itertools.product(NAMES, [None, "uint4"], xe.LaneOrder)))
def test_the_notations_say_the_same(name, dtype, order):
    layout = xe.lane_layout(name, dtype=dtype, order=order)
    assert np.array_equal(cute_offsets(layout.cute), layout.elements)
    if layout.shape[0] == 24:
        assert layout.triton is None
        return
    for lane, value in itertools.product((0, 5, 14), range(1, layout.values, 7)):
        assert linear_place(layout.triton, lane=lane, register=value) == layout.element_at(lane, value)


def test_layouts_that_sycl_tla_writes_out():
    legacy = "XE_8x16x8_F32TF32TF32F32_TT"
    assert [xe.lane_layout(legacy, each).cute for each in "abc"] == [
        "((8,2),4):((8,1),2)",
        "(16,8):(1,16)",
        "(16,8):(8,1)",
    ]


@pytest.mark.parametrize("subject", ["XE_LOAD_2D<16, 8, 12>", "XE_LOAD_2D<16, 1, 32, 16>", xe.TileDesc(32, 12, 16, 8)])
def test_padding_and_tails_have_no_notation(subject):
    layout = xe.lane_layout(subject)
    assert (layout.cute, layout.triton) == (None, None)


def test_padding_holds_nothing():
    layout = xe.lane_layout("XE_LOAD_2D<16, 8, 12>")
    assert (layout.element_at(11, 3), layout.element_at(12, 3)) == ((3, 11), None)
    assert "sycl-tla's traits leave the padding out" in xe.lane_layout("XE_LOAD_2D<16, 1, 32, 16>").remarks[0]
    with pytest.raises(ValueError, match="there is no column 12; column runs from 0 to 11"):
        layout.holder_of(0, 12)
    with pytest.raises(ValueError, match="there is no lane -1"):
        layout.element_at(-1, 0)


def triton(warps, cluster, per_dword=2, lanes=16):
    return (
        f"#ttig.dpas<{{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = {per_dword}, "
        f"threadsPerWarp = {lanes}, warpsPerCTA = {warps}, repCluster = {cluster}}}>"
    )


# The bases are those that Intel's back end for Triton expects of itself. Each is written as row,column.
@pytest.mark.parametrize(
    ("attribute", "operand", "shape", "register", "lane", "warp"),
    [
        (triton([1, 1], [1, 1], 4, 32), "a", (8, 32), "0,1 2,0 4,0", "0,2 0,4 0,8 0,16 1,0", ""),
        (triton([1, 1], [1, 1], 1, 32), "a", (8, 8), "4,0", "0,1 0,2 0,4 1,0 2,0", ""),
        (triton([1, 1], [1, 1], 4, 32), "b", (32, 16), "1,0 2,0 8,0 16,0", "0,1 0,2 0,4 0,8 4,0", ""),
        (triton([1, 1], [4, 2]), "c", (32, 32), "1,0 2,0 4,0 0,16 8,0 16,0", "0,1 0,2 0,4 0,8", ""),
        (triton([4, 1], [1, 2]), "c", (32, 32), "1,0 2,0 4,0 0,16", "0,1 0,2 0,4 0,8", "8,0 16,0"),
        (triton([2, 2], [4, 2], 2, 32), "a", (64, 64), "2,0 4,0 8,0 16,0 0,16 0,32", "0,1 0,2 0,4 0,8 1,0", "0,0 32,0"),
        (triton([2, 2], [4, 2], 2, 32), "b", (64, 64), "1,0 4,0 8,0 0,16 16,0 32,0", "0,1 0,2 0,4 0,8 2,0", "0,32 0,0"),
        (
            triton([2, 2], [2, 2], 2, 32),
            "c",
            (128, 128),
            "2,0 4,0 0,16 8,0 0,64 32,0 64,0",
            "0,1 0,2 0,4 0,8 1,0",
            "0,32 16,0",
        ),
    ],
)
def test_tritons_attribute(attribute, operand, shape, register, lane, warp):
    found = bases(xe.lane_layout(attribute, operand, shape=shape).triton)
    written = {name: " ".join(f"{row},{column}" for row, column in each) for name, each in found.items()}
    assert written == {"register": register, "lane": lane, "warp": warp, "block": ""}


def test_a_pasted_tensor_gives_the_shape_and_the_operand():
    tensor = "%b : tensor<32x64xf16, #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>>"
    layout = xe.lane_layout(f"#mma = {triton([2, 2], [1, 1])}\n{tensor}")
    assert (layout.operand, layout.shape, layout.sub_groups) == ("b", (32, 64), 4)
    assert bases(layout.triton)["register"][-2:] == [[16, 0], [0, 32]]  # along K first


def test_warps_beyond_a_small_tensor_hold_copies():
    layout = xe.lane_layout(triton([4, 1], [1, 1]), shape=(16, 16))
    assert bases(layout.triton)["warp"] == [[8, 0], [0, 0]]
    assert "Each element is held 2 times" in str(layout)


@pytest.mark.parametrize(("order", "words"), [("builtin", "shows the distribution of"), ("registers", "shows the raw")])
def test_the_picture_has_each_holder_and_says_its_order(order, words):
    layout = xe.lane_layout("XE_LOAD_2D_VNNI<16, 4, 16>", order=order)
    matrix, by_lane = grids(layout.draw())
    assert matrix.labels[3][5] == {"builtin": "T5V3", "registers": "T11V2"}[order]
    assert by_lane.labels[3][5] == {"builtin": "3,5", "registers": "3,10"}[order]
    assert words in layout.draw().svg()
    assert words in str(layout)
