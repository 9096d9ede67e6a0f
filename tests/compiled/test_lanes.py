"""Each layout by lane, against what Intel's compiler gives the work-items of a kernel."""

import numpy as np
import pytest

import xesim as xe
from tests.device.native.specification import FUNCTIONS_2D, lane_bits
from tests.view.test_steps import steps_of

TYPES = {8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}
ROWS, ROW_BYTES = 32, 64
SURFACE = f"surface, {ROW_BYTES}, {ROWS}, {ROW_BYTES}, (int2)(0, 0)"
BUILTINS = [name for name, (verb, *_) in FUNCTIONS_2D.items() if verb != "prefetch"]
# Rows longer than the sub-group, which only SPIR-V can ask for: the instruction, and the name that xesim takes for it.
WIDE = {
    "intel_sub_group_2d_block_read_16b_8r32x1c": ("Load", 16, 8, 32),
    "intel_sub_group_2d_block_read_8b_8r64x1c": ("Load", 8, 8, 64),
    "intel_sub_group_2d_block_read_transform_16b_16r32x1c": ("LoadTransform", 16, 16, 32),
}
# sycl-tla's atoms, each with the message that its inline assembly sends and the bits of the vector's elements.
ATOMS = [
    ("XE_LOAD_2D<16, 8, 32>", "d16.1x32x8nn", 16),
    ("XE_LOAD_2D<16, 16, 32, 16>", "d16.2x16x16nn", 16),
    ("XE_LOAD_2D<16, 1, 32, 16>", "d16.2x16x1nn", 16),
    ("XE_LOAD_2D<8, 8, 32>", "d8.1x32x8nn", 8),
    ("XE_LOAD_2D<32, 8, 8>", "d32.1x8x8nn", 32),
    ("XE_LOAD_2D_VNNI<16, 16, 16>", "d16.1x16x16nt", 16),
    ("XE_LOAD_2D_VNNI<8, 32, 32, 16>", "d8.2x16x32nt", 8),
    ("XE_LOAD_2D_TRANSPOSE<32, 32, 8>", "d32.8x32tn", 32),
    ("XE_LOAD_2D_TRANSPOSE<32, 16, 8>", "d32.8x16tn", 16),
]
# The types of a and b, K, and the builtin's arguments with 16 lanes and with 8.
PRODUCTS = [
    ("f16", "f16", 16, "short8 int8 float8", "int8 int8 float8"),
    ("bf16", "bf16", 16, "short8 int8 float8", "int8 int8 float8"),
    ("tf32", "tf32", 8, "float4 float8 float8", None),
    ("i8", "i8", 32, "short8 int8 int8", "int8 int8 int8"),
    ("u8", "i8", 32, "ushort8 int8 int8", "uint8 int8 int8"),
    ("i8", "i4", 32, "short8 int4 int8", "int8 int4 int8"),
    ("u4", "u8", 32, "uchar8 uint8 int8", "ushort8 uint8 int8"),
    ("i4", "i4", 64, "short8 int8 int8", "int8 int8 int8"),
]
# Only cri has these.
NARROW_PRODUCTS = [
    ("e4m3", "e4m3", 32, "short8 int8 float8"),
    ("e5m2", "e4m3", 32, "short8 int8 float8"),
    ("e2m1", "e2m1", 64, "short8 int8 float8"),
]
LOADS_OF_B = [
    "intel_sub_group_2d_block_read_transform_16b_16r16x1c",
    "intel_sub_group_2d_block_read_16b_16r16x1c",
    "intel_sub_group_2d_block_read_transpose_32b_16r8x1c",
    "intel_sub_group_2d_block_read_32b_16r8x1c",
]
HALVES = "intel_sub_group_f16_f16_matrix_mad_k16"


def kernel(name, parameters, body, lanes=16):
    return (
        f"__attribute__((intel_reqd_sub_group_size({lanes}))) kernel void {name}({parameters}) {{\n"
        f"    int lane = get_sub_group_local_id();\n    {body}\n}}\n"
    )


def builtin_kernel(name):
    """The lanes' values are in `held`, lane after lane."""
    verb, bits, rows, columns, blocks = FUNCTIONS_2D[name]
    unit = lane_bits(verb, bits, columns)
    count, kind = blocks * max(bits * rows * columns // (16 * unit), 1), TYPES[unit]
    each, own = f"for (int i = 0; i < {count}; i++)", f"held[{count} * lane + i]"
    call = f"{name}({SURFACE}, data);"
    body = f"{each} data[i] = {own}; {call}" if verb == "write" else f"{call} {each} {own} = data[i];"
    return kernel(f"k_{name}", f"global void *surface, global {kind} *held", f"{kind} data[{count}]; {body}")


def wide_kernel(name):
    instruction, bits, rows, columns = WIDE[name]
    function, count = f"__spirv_Subgroup2DBlock{instruction}INTEL", rows * columns // 16
    parameters = "int, int, int, int, const global void *, int, int, int, int2, private void *"
    body = (
        f"{TYPES[bits]} data[{count}] __attribute__((aligned(8)));"
        f"{function}({bits // 8}, {columns}, {rows}, 1, {SURFACE}, data);"
        f"for (int i = 0; i < {count}; i++) held[{count} * lane + i] = data[i];"
    )
    declaration = f"void __attribute__((overloadable)) {function}({parameters});\n"
    return declaration + kernel(f"k_{name}", f"global void *surface, global {TYPES[bits]} *held", body)


def atom_kernel(number, atom, message, bits):
    count = xe.lane_layout(atom, dtype=f"uint{bits}").values
    width = max(2 ** (count - 1).bit_length(), 4)
    text = f"lsc_load_block2d.ugm (M1, 1) %0:{message} flat[%1,%2,%3,%2,%4,%4]"
    inputs = ", ".join(f'"rw.u"({each})' for each in ("(long)surface", ROW_BYTES - 1, ROWS - 1, 0))
    body = (
        f"typedef {TYPES[bits]} vector __attribute__((ext_vector_type({width})));"
        f'vector data; __asm__ volatile("{text}" : "=rw"(data) : {inputs});'
        f"for (int i = 0; i < {count}; i++) held[{count} * lane + i] = data[i];"
    )
    return kernel(f"atom_{number}", f"global void *surface, global {TYPES[bits]} *held", body)


def product_kernel(a, b, depth, arguments, lanes):
    parameters = ", ".join(f"global {kind} *{name}" for kind, name in zip(arguments.split(), "abc", strict=True))
    body = f"c[lane] = intel_sub_group_{a}_{b}_matrix_mad_k{depth}(a[lane], b[lane], c[lane]);"
    return kernel(f"product_{a}_{b}", parameters, body, lanes)


def declaration_of(a, b, depth, arguments):
    """The compiler has these builtins, but its header does not declare them."""
    kinds = arguments.split()
    name = f"intel_sub_group_{a}_{b}_matrix_mad_k{depth}"
    return f"{kinds[2]} __attribute__((overloadable)) {name}({', '.join(kinds)});\n"


def fit_kernel(name):
    kind = "ushort" if "read_16b" in name else "uint"
    body = f"int8 b; {name}({SURFACE}, ({kind} *)&b); c[lane] = {HALVES}(a[lane], b, (float8)0);"
    return kernel(f"fit_{name}", "global void *surface, global short8 *a, global float8 *c", body)


def build(arch):
    if arch == "dg2":
        kernels = [product_kernel(*each[:3], each[4], 8) for each in PRODUCTS if each[4]]
    elif arch == "cri":
        kernels = [declaration_of(*each) + product_kernel(*each, 16) for each in NARROW_PRODUCTS]
    else:
        kernels = [*map(builtin_kernel, BUILTINS), *map(wide_kernel, WIDE), *map(fit_kernel, LOADS_OF_B)]
        kernels += [atom_kernel(number, *each) for number, each in enumerate(ATOMS)]
        kernels += [product_kernel(*each[:4], 16) for each in PRODUCTS]
    return xe.Module.from_opencl("".join(kernels), arch=arch)


@pytest.fixture(scope="module")
def bmg():
    return build("bmg")


@pytest.fixture(scope="module")
def dg2():
    return build("dg2")


@pytest.fixture(scope="module")
def cri():
    return build("cri")


def launch(compiled, *arguments, **options):
    return xe.launch(compiled, *arguments, global_size=compiled.simd, local_size=compiled.simd, **options)


def as_parameter(array, bits):
    return array.view(f"uint{bits}")


def places_loaded(compiled, layout, unit_bits):
    """By lane and value, from a surface of row numbers and one of column numbers."""
    found = []
    for numbers in np.indices((ROWS, 8 * ROW_BYTES // layout.bits), f"uint{layout.bits}"):
        held = np.zeros((16, layout.values), numbers.dtype)
        run = launch(compiled, numbers, as_parameter(held, unit_bits), check="off", trace=True)
        found.append(held.tolist())
    assert_explorer_agrees(run, layout)
    return [list(zip(*each, strict=True)) for each in zip(*found, strict=True)]


def assert_explorer_agrees(run, layout):
    """It names a lane for each register of the 2D load."""
    step = next(steps_of(run))
    links = np.stack([step["index0"], step["index1"], step["lane"] - 1], 1)[step["fate"] == "moved"].tolist()
    assert sorted(links) == [[*place, layout.holder_of(*place)[0]] for place in np.ndindex(layout.shape)]


def assert_holds(layout, places):
    compared = set()
    for lane, values in enumerate(places):
        for value, place in enumerate(values):
            if layout.element_at(lane, value) is not None:
                assert (layout.element_at(lane, value), layout.holder_of(*place)) == (place, (lane, value))
                compared.add(place)
    assert compared == set(np.ndindex(layout.shape))


@pytest.mark.parametrize("name", [each for each in BUILTINS if "read" in each])
def test_a_builtin_load(name, bmg):
    layout, (verb, bits, _, columns, _) = xe.lane_layout(name), FUNCTIONS_2D[name]
    assert_holds(layout, places_loaded(bmg[f"k_{name}"], layout, lane_bits(verb, bits, columns)))


@pytest.mark.parametrize("name", WIDE)
def test_a_load_that_only_spirv_has(name, bmg):
    layout = xe.lane_layout(name)
    assert_holds(layout, places_loaded(bmg[f"k_{name}"], layout, layout.bits))


@pytest.mark.parametrize("name", [each for each in BUILTINS if "write" in each])
def test_a_builtin_store(name, bmg):
    layout, (verb, bits, rows, columns, _) = xe.lane_layout(name), FUNCTIONS_2D[name]
    held = np.arange(rows * columns).astype(f"uint{bits}").reshape(16, -1)
    surface = np.zeros((ROWS, 8 * ROW_BYTES // bits), held.dtype)
    launch(bmg[f"k_{name}"], surface, as_parameter(held, lane_bits(verb, bits, columns)))
    for place in np.ndindex(rows, columns):
        assert layout.holder_of(*place) == divmod(int(surface[place]), held.shape[1])


@pytest.mark.parametrize("number", range(len(ATOMS)), ids=[each[0] for each in ATOMS])
def test_inline_assembly_gets_the_register_order(number, bmg):
    atom, message, bits = ATOMS[number]
    layout = xe.lane_layout(atom, dtype=f"uint{bits}")
    assert_holds(layout, places_loaded(bmg[f"atom_{number}"], layout, bits))
    assert np.array_equal(xe.lane_layout(message, dtype=f"uint{bits}").elements, layout.elements)


def dealt(matrix, layout):
    """The bytes of each lane's values."""
    held = np.ascontiguousarray(matrix.ravel()[layout.elements], layout.dtype.dtype).view(np.uint8)
    if layout.bits == 4:
        return np.ascontiguousarray(held[:, ::2] & 15 | (held[:, 1::2] & 15) << 4, np.uint8)
    return held


def typed(data, vector):
    names = {"uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
    return data.view(names[vector.rstrip("48")])


@pytest.mark.parametrize(
    ("a", "b", "depth", "arguments", "arch"),
    [
        (*each[:3], kinds, arch)
        for each in PRODUCTS
        for kinds, arch in zip(each[3:], ("bmg", "dg2"), strict=True)
        if kinds
    ]
    + [(*each, "cri") for each in NARROW_PRODUCTS],
)
def test_operands_dealt_by_their_layouts_multiply(a, b, depth, arguments, arch, request):
    compiled, random = request.getfixturevalue(arch)[f"product_{a}_{b}"], np.random.default_rng(0)
    name = f"intel_sub_group_{a}_{b}_matrix_mad_k{depth}"
    layouts = [xe.lane_layout(name, each, lanes=compiled.simd) for each in "abc"]
    left, right, total = matrices = [random.integers(0, 5 if arch == "cri" else 8, each.shape) for each in layouts]
    held = list(map(typed, map(dealt, matrices, layouts), arguments.split()))
    launch(compiled, *held)
    assert np.array_equal(held[2], (total + left @ right).ravel()[layouts[2].elements])


@pytest.mark.parametrize("mem_layout", ["row_major", "col_major"])
@pytest.mark.parametrize("name", LOADS_OF_B)
def test_the_product_is_right_just_when_the_load_fits(name, mem_layout, bmg):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 8, (8, 16)), random.integers(0, 8, (16, 16))
    surface, c = np.zeros((ROWS, ROW_BYTES // 2), np.float16), np.zeros((16, 8), np.float32)
    surface[:16, :16] = b if mem_layout == "row_major" else b.T
    launch(bmg[f"fit_{name}"], surface, dealt(a, xe.lane_layout(HALVES, "a")).view(np.int16), c)
    fit = xe.lane_fit(xe.lane_layout(name), xe.lane_layout(HALVES, "b"), mem_layout)
    assert fit.fits == np.array_equal(c.T, a @ b)
