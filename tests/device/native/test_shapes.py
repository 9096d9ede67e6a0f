"""How 2D messages are cut into builtins, against the specification's list of them and its lane contract."""

import itertools

import numpy as np
import pytest

from tests.device.native import specification as spec
from xesim.device.native.shapes import choose_cover
from xesim.hardware.block2d import Block2d

KINDS = {
    "read": {},
    "write": {},
    "prefetch": {},
    "read_transform": {"vnni": True},
    "read_transpose": {"transpose": True},
}
ACTIONS = {"write": "store", "prefetch": "prefetch"}
UNUSED = "intel_sub_group_2d_block_read_transpose_32b_32r8x1c"


def message_of(name):
    """The action and the block of a builtin, and the unit in which it gives its data."""
    verb, bits, rows, columns, count = spec.FUNCTIONS_2D[name]
    unit = None if verb == "prefetch" else spec.lane_bits(verb, bits, columns) // 8
    return ACTIONS.get(verb, "load"), Block2d(bits // 8, columns, rows, count, **KINDS[verb]), unit


def test_a_message_of_a_builtins_shape_is_that_builtin_with_no_shuffle():
    for name in spec.FUNCTIONS_2D.keys() - {UNUSED}:
        cover = choose_cover(*message_of(name))
        assert ([each.name for each in cover.pieces], cover.crosses_lanes) == ([name], False)


def test_bytes_are_expected_in_the_lanes_that_the_specification_gives_them_to():
    for name in spec.FUNCTIONS_2D.keys() - {UNUSED}:
        (verb, bits, rows, columns, count), size = spec.FUNCTIONS_2D[name], spec.FUNCTIONS_2D[name][1] // 8
        (piece,) = choose_cover(*message_of(name)).pieces
        places = piece.places
        for lane, given in enumerate(spec.assign(verb, bits, rows, columns, 16)):
            for index, (block, element) in enumerate(itertools.product(range(count), given)):
                if element:
                    slot, byte = divmod(index * size, piece.unit)
                    found = places[element[0], (block * columns + element[1]) * size]
                    assert found == (slot * 16 + lane) * piece.unit + byte, name


@pytest.mark.parametrize("action", ["load", "store", "prefetch"])
def test_pieces_exist_and_touch_each_byte_of_the_message_once(action):
    covered = 0
    kinds = [{}, {"vnni": True}, {"transpose": True}] if action == "load" else [{}]
    shapes = itertools.product((1, 2, 4, 8), (4, 8, 12, 16, 32, 64), (1, 7, 8, 16, 24, 32), (1, 2, 4))
    for (size, width, height, count), kind, unit in itertools.product(shapes, kinds, (1, 4)):
        block = Block2d(size, width, height, count, **kind)
        if size * width * count <= 64 and (cover := choose_cover(action, block, unit)):
            touched = np.zeros((height + 32, size * width * count + 64), int)
            for piece in cover.pieces:
                _, bits, rows, columns, blocks = spec.FUNCTIONS_2D[piece.name]
                touched[piece.row : piece.row + rows, piece.byte : piece.byte + bits // 8 * columns * blocks] += 1
            assert (touched[:height, :-64] == 1).all(), block
            assert touched.sum() == height * size * width * count, block
            covered += 1
    assert covered > 100


@pytest.mark.parametrize(
    ("action", "block", "unit", "expected"),
    [
        ("load", Block2d(2, 32, 8), 2, ["read_16b_8r16x2c"]),
        ("load", Block2d(2, 32, 8), 4, ["read_32b_8r16x1c"]),
        ("load", Block2d(2, 16, 24), 2, ["read_16b_16r16x1c", "read_16b_8r16x1c"]),
        ("load", Block2d(2, 16, 8, vnni=True), 4, ["read_16b_8r16x1c"]),
        ("load", Block2d(4, 8, 32, transpose=True), 4, ["read_transpose_32b_16r8x1c"] * 2),
        ("store", Block2d(2, 32, 8), 2, ["write_16b_8r16x1c"] * 2),
    ],
)
def test_splits_that_need_no_shuffle(action, block, unit, expected):
    cover = choose_cover(action, block, unit)
    assert [each.name.removeprefix("intel_sub_group_2d_block_") for each in cover.pieces] == expected
    assert not cover.crosses_lanes
