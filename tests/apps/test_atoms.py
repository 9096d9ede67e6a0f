"""The layouts by lane, against what sycl-tla's own headers say of each atom."""

import re
import subprocess
from pathlib import Path

import pytest

import xesim as xe
from xesim.lanes.names import LEGACY_COPIES, element_type

# Both have padding, which no CuTe layout can say. In the first, sycl-tla has the idle lanes repeat the others. In the
# second it overlooks that the hardware starts each block in a new register.
PADDED = {
    ("XE_1x16x8_F32TF32TF32F32_TT", "a"): (None, "((8,2),1):((1,0),0)"),
    ("XE_LOAD_2D<16, 1, 32, 16>", "half_t"): (None, "(16,2):(1,16)"),
}


@pytest.fixture(scope="module")
def headers(sycl_tla_wheels):
    return sycl_tla_wheels / "cutlass_library/source/include"


@pytest.fixture(scope="module")
def traits(icpx, headers):
    """By atom, and element type or operand."""
    flags = "-std=c++17", "-O0", "-w", "-DCUTLASS_ENABLE_SYCL", "-DSYCL_INTEL_TARGET"
    program = icpx(Path(__file__).parent / "programs/atoms.cpp", *flags, f"-I{headers}")
    lines = subprocess.run([program], capture_output=True, text=True, check=True).stdout.splitlines()
    return {(atom, detail): layout.replace("_", "") for atom, detail, layout in (each.split("|") for each in lines)}


def test_every_atom_has_the_layout_of_its_traits(traits):
    def layout(atom, detail):
        return xe.lane_layout(atom, detail) if detail in "abc" else xe.lane_layout(atom, dtype=element_type(detail))

    differing = {key: (layout(*key).cute, theirs) for key, theirs in traits.items() if layout(*key).cute != theirs}
    assert len(traits) == 157
    assert differing == PADDED


@pytest.mark.parametrize("name", LEGACY_COPIES)
def test_a_legacy_copy_atom_is_the_builtin_that_it_calls(name, headers):
    source = "".join(each.read_text() for each in headers.glob("cute/arch/copy_xe_legacy_U*.hpp"))
    body = re.search(rf"^struct {name} {{(.*?)^}};", re.sub(r"//.*", "", source), re.DOTALL | re.MULTILINE)[1]
    kind, *sizes = re.search(r"XeSubgroup2DBlock(\w+)<(\d+), (\d+), (\d+), (\d+)>", body).groups()
    verb = {"Load": "read", "LoadTransform": "read_transform", "LoadTranspose": "read_transpose", "Store": "write"}[
        kind
    ]
    size, width, height, blocks = map(int, sizes)
    builtin = xe.lane_layout(f"intel_sub_group_2d_block_{verb}_{8 * size}b_{height}r{width}x{blocks}c", dtype="uint8")
    own = xe.lane_layout(name, dtype="uint8")
    assert (own.shape, own.elements.tolist()) == (builtin.shape, builtin.elements.tolist())
