"""The stand-ins' reading of the specifications, against the specifications' own examples."""

import numpy as np
import pytest

from tests.device.native import specification as spec


@pytest.mark.parametrize(
    ("verb", "bits", "rows", "columns", "expected"),
    [
        ("read", 32, 2, 4, "00 10, 01 11, 02 12, 03 13"),
        ("read", 32, 4, 2, "00 20, 01 21, 10 30, 11 31"),
        ("read", 32, 2, 8, "00 01 10 11, 02 03 12 13, 04 05 14 15, 06 07 16 17"),
        ("read_transpose", 32, 4, 2, "00 01, 10 11, 20 21, 30 31"),
        ("read_transform", 16, 2, 4, "00 10, 01 11, 02 12, 03 13"),
        ("read_transform", 8, 4, 4, "00 10 20 30, 01 11 21 31, 02 12 22 32, 03 13 23 33"),
    ],
)
def test_the_six_examples_of_spv_intel_2d_block_io(verb, bits, rows, columns, expected):
    """They have four invocations. An element is its row and column, and packed ones go from the lowest bits up."""
    given = spec.assign(verb, bits, rows, columns, 4)
    assert ", ".join(" ".join(f"{row}{column}" for row, column in each) for each in given) == expected


@pytest.mark.parametrize(
    ("shape", "count", "bits"),
    [
        ("read_8b_1r32x2c", 2, 16),
        ("read_8b_32r16x4c", 128, 8),
        ("read_16b_32r16x2c", 64, 16),
        ("read_32b_1r8x1c", 1, 32),
        ("read_32b_2r8x1c", 1, 32),
        ("read_32b_1r8x2c", 2, 32),
        ("read_32b_16r8x2c", 16, 32),
        ("read_transform_8b_32r16x4c", 32, 32),
        ("read_transform_16b_16r16x1c", 8, 32),
        ("read_transpose_32b_16r8x1c", 8, 32),
    ],
)
def test_a_work_item_gets_as_many_values_as_the_opencl_extension_says(shape, count, bits):
    verb, element_bits, rows, columns, blocks = spec.FUNCTIONS_2D[f"intel_sub_group_2d_block_{shape}"]
    assert spec.lane_bits(verb, element_bits, columns) == bits
    assert len(spec.assign(verb, element_bits, rows, columns, 16)[0]) * blocks * element_bits == count * bits


def test_operands_lie_where_the_matrix_extensions_sample_takes_them():
    """The sample has eight work-items. It dots the four bytes that work-item `i` has of a row with `b`'s dword `i`."""
    random = np.random.default_rng(0)
    a, b = random.integers(-128, 128, (2, 32)), random.integers(-128, 128, (32, 8))
    held_a, held_b = np.zeros((8, 2, 4), int), np.zeros((8, 8, 4), int)
    for k in range(32):
        held_b[(slice(None), *spec.place_in_b(k, 32))] = b[k]
        for row in range(2):
            held_a[spec.owner_of_a(row, k, 32, 8)] = a[row, k]
    sample = [[sum(held_a[i, row] @ held_b[item, i] for i in range(8)) for item in range(8)] for row in range(2)]
    np.testing.assert_array_equal(sample, a @ b)


def test_the_first_eight_work_items_have_the_even_rows_of_tf32():
    owners = {row: {spec.owner_of_a(row, k, 8, 16)[0] for k in range(8)} for row in range(8)}
    assert owners == {row: set(range(8, 16) if row % 2 else range(8)) for row in range(8)}
