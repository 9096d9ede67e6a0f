"""Register orders and known answers that others have published."""

import numpy as np
import pytest

import xesim as xe


def loaded(dtype, width, height, **options):
    """A block of a surface in which row r, column c holds 0xrc. Some are smaller than any that Xe allows."""
    surface = (16 * np.arange(16)[:, None] + np.arange(64) % 16).astype(dtype)
    descriptor = xe.TDesc(
        surface, surface[0].nbytes, 16, surface[0].nbytes, 0, 0, width, height, options.pop("array_len", 1)
    )
    with xe.immediate(check="off"):
        return xe.load_2d(descriptor, **options).numpy()


@pytest.mark.parametrize(
    ("dtype", "width", "height", "options", "lanes"),
    [
        (np.uint32, 4, 2, {}, "00 10 | 01 11 | 02 12 | 03 13"),
        (np.uint32, 2, 4, {}, "00 20 | 01 21 | 10 30 | 11 31"),
        (np.uint32, 2, 4, {"transpose": True}, "00 01 | 10 11 | 20 21 | 30 31"),
        (np.uint16, 4, 2, {"vnni": True}, "10:00 | 11:01 | 12:02 | 13:03"),
        (np.uint8, 4, 4, {"vnni": True}, "30:20:10:00 | 31:21:11:01 | 32:22:12:02 | 33:23:13:03"),
    ],
)
def test_khronos_2d_block_io_with_four_lanes(dtype, width, height, options, lanes):
    """From SPV_INTEL_2d_block_io. Dword i is lane i % 4's, and `a:b` has its high part first."""
    dwords = loaded(dtype, width, height, **options)[: width * height].reshape(-1, 4 // np.dtype(dtype).itemsize)
    words = [":".join(f"{part:02x}" for part in dword[::-1]) for dword in dwords]
    assert " | ".join(" ".join(words[lane::4]) for lane in range(4)) == lanes


def test_khronos_block_wider_than_the_lanes():
    lanes = loaded(np.uint32, 8, 2).reshape(2, 4, 2).transpose(1, 0, 2).reshape(4, 4)
    assert [" ".join(f"{each:02x}" for each in lane) for lane in lanes] == [
        "00 01 10 11",
        "02 03 12 13",
        "04 05 14 15",
        "06 07 16 17",
    ]


@pytest.mark.parametrize(
    ("dtype", "lane_0"),
    [(np.uint8, [0x30201000, 0x70605040]), (np.uint16, [0x100000, 0x300020]), (np.uint32, [0, 0x10])],
)
def test_khronos_operand_b_of_a_matrix_product(dtype, lane_0):
    """From SPV_INTEL_subgroup_matrix_multiply_accumulate, with N = 4."""
    size = np.dtype(dtype).itemsize
    assert loaded(dtype, 4, 8 // size, vnni=size < 4).view(np.uint32)[:8:4].tolist() == lane_0


def test_sycl_tla_register_orders():
    assert loaded(np.uint32, 4, 8).tolist() == [16 * row + column for row in range(8) for column in range(4)]
    packed = loaded(np.uint16, 16, 4, vnni=True)
    for row, first in enumerate((0, 1, 32, 33)):
        assert packed[first : first + 32 : 2].tolist() == [16 * row + column for column in range(16)]


def test_esimd_scatter_of_two_floats_a_lane():
    memory = np.zeros(80, np.float32)
    xe.scatter(memory, xe.arange(8, xe.fp32) + 1, byte_offsets=[0, 100, 200, 300], vector=2)
    assert memory[[0, 25, 50, 75, 1, 26, 51, 76]].tolist() == list(range(1, 9))
    assert np.count_nonzero(memory) == 8


def test_rows_are_padded_to_a_power_of_two_and_blocks_to_registers():
    blocks = loaded(np.uint16, 12, 3, array_len=2).reshape(2, 4, 16)
    expected = np.zeros((2, 4, 16))
    expected[:, :3, :12] = 16 * np.arange(3)[:, None] + np.arange(24).reshape(2, 1, 12) % 16
    np.testing.assert_array_equal(blocks, expected)
    transposed = loaded(np.uint32, 3, 5, transpose=True).reshape(4, 8)
    np.testing.assert_array_equal(transposed, np.pad(np.arange(3)[:, None] + 16 * np.arange(5), ((0, 1), (0, 3))))


def test_the_dwords_of_a_descriptor():
    dwords = [0x10000, 0, 127, 31, 127, 16, 8, 0x0001070F] + [0] * 8
    assert xe.TDesc(0x10000, 128, 32, 128, 16, 8, 16, 8, 2).dwords() == dwords
    moved = xe.TDesc.from_dwords(dwords).moved(x=-20, y=1)
    assert (moved.base, moved.width_bytes, moved.x, moved.y, moved.array_len) == (0x10000, 128, -4, 9, 2)
    assert xe.TDesc.from_dwords(moved.dwords()).x == -4


PI = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0]


@pytest.mark.parametrize(
    ("rounds", "words", "answer"),
    [
        (7, [0] * 6, "5f6fb709 0d893f64 4f121f81 4f730a48"),
        (7, [0xFFFFFFFF] * 6, "5207ddc2 45165e59 4d8ee751 8c52f662"),
        (7, PI, "4dfccaba 190a87f0 c47362ba b6b5242a"),
        (10, [0] * 6, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (10, [0xFFFFFFFF] * 6, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (10, PI, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_random123_known_answers_for_philox(launch, rounds, words, answer):
    @xe.kernel
    def draw(item, offset: xe.uint64, subseq: xe.uint64, seed: xe.uint64):
        xe.probe("words", xe.Rand(seed, subseq, offset, simd=1, round=rounds - 1).rand())

    expected = [int(each, 16) for each in answer.split()]
    assert [each.numpy() for each in xe.philox(words[:4], words[4:], rounds)] == expected
    assert launch(draw, *np.array(words, np.uint32).view(np.uint64)).probes["words"][0].value.tolist() == expected
