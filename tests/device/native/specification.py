"""What Khronos specifies of Intel's builtins, as plain Python. It takes nothing from xesim.

The sources are cl_intel_subgroup_2d_block_io 1.1.0, SPV_INTEL_2d_block_io revision 2,
cl_intel_subgroup_matrix_multiply_accumulate with its sibling for tf32, and cl_intel_subgroups with its siblings.
"""

import itertools

_ROWS = (1, 2, 4, 8, 16, 32)
_READS = (
    (8, _ROWS, 32, (1, 2)),
    (8, (8, 16, 32), 16, (4,)),
    (16, _ROWS, 16, (1, 2)),
    (32, _ROWS, 8, (1, 2)),
    (32, _ROWS, 16, (1,)),
)
_TABLE = {
    "read": _READS,
    "read_transform": ((8, (32,), 16, (1, 2, 4)), (16, (16, 32), 16, (1, 2))),
    "read_transpose": ((32, (16, 32), 8, (1,)),),
    "write": tuple((bits, (1, 2, 4, 8), columns, (1,)) for bits, columns in ((8, 16), (8, 32), (16, 16), (32, 16))),
    "prefetch": (*_READS, (8, (32,), 16, (1, 2))),
}
FUNCTIONS_2D = {
    f"intel_sub_group_2d_block_{verb}_{bits}b_{rows}r{columns}x{count}c": (verb, bits, rows, columns, count)
    for verb, lines in _TABLE.items()
    for bits, heights, columns, counts in lines
    for rows, count in itertools.product(heights, counts)
}


def assign(verb, bits, rows, columns, invocations):
    """For each invocation, the (row, column) of each element that it gets of one block, from the lowest bits up.

    Only sizes that need no padding occur. None stands where a block has too few elements to go round.
    """
    block = [[[(row, column)] for column in range(columns)] for row in range(rows)]
    if verb == "read_transform":
        group = 32 // bits
        block = [
            [[(top + each, column) for each in range(group)] for column in range(columns)]
            for top in range(0, rows, group)
        ]
    elif verb == "read_transpose":
        block = [list(line) for line in zip(*block, strict=True)]
    width, given = len(block[0]), [[] for _ in range(invocations)]
    for index, line in enumerate(block):
        for column, value in enumerate(line):
            if width <= invocations:  # rows go to one set of invocations after another
                given[(index * width + column) % invocations] += value
            else:  # each invocation takes a run of the row
                given[column // (width // invocations)] += value
    return [each + [None] * (len(given[0]) - len(each)) for each in given]


def lane_bits(verb, bits, columns):
    """Of the unsigned type that a 2D function's last argument points to."""
    return 32 if verb == "read_transform" else 16 if (bits, columns) == (8, 32) else bits


def owner_of_a(row, k, depth, invocations):
    """Which invocation holds an element of `a`, in which component, and as which of those packed in it."""
    if depth < invocations:  # tf32: the first invocations have the even rows, and the others the odd
        return row % 2 * depth + k, row // 2, 0
    packed = depth // invocations
    return k // packed, row, k % packed


def place_in_b(k, depth):
    """An invocation holds its column of `b` in eight components: which has row `k`, and as which of those packed."""
    return divmod(k, depth // 8)
