"""Each GPU's rules for the shape of a 2D message, against what Intel's compiler accepts and refuses.

By default only the shapes at the rules' edges are tried. With XESIM_EVERY_TARGET=1 it is all 5,040, on every GPU.
"""

import itertools
import os
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import xesim as xe

IS_WHOLE = bool(os.environ.get("XESIM_EVERY_TARGET"))
ARCHS = ["pvc", "bmg", "lnl", "ptl", "cri"] if IS_WHOLE else ["ptl", "cri"]
KINDS = {
    "Load": {},
    "LoadTransform": {"vnni": True},
    "LoadTranspose": {"transpose": True},
    "Store": {"op": "store"},
    "Prefetch": {"op": "prefetch"},
}
DECLARATIONS = "".join(
    f"void __attribute__((overloadable)) __spirv_Subgroup2DBlock{kind}INTEL(int, int, int, int, {parameters});\n"
    for kind, parameters in {
        **dict.fromkeys(list(KINDS)[:3], "const global void*, int, int, int, int2, private void*"),
        "Store": "const private void*, global void*, int, int, int, int2",
        "Prefetch": "const global void*, int, int, int, int2",
    }.items()
)
FIRST_LINE = len(KINDS) + 2
SIDE = 256
NOT_IN_THE_HARDWARE = "unsupported block configuration"
"""The compiler's other refusals are of blocks that are too small for it to deal to a sub-group's lanes."""


class Shape(NamedTuple):
    kind: str
    unit: int
    width: int
    height: int
    blocks: int

    def call(self, index):
        surface, data = f"memory, {SIDE}, {SIDE}, {SIDE}, (int2)(0, {index % 128})", "data"
        operands = {"Store": f"{data}, {surface}", "Prefetch": surface}.get(self.kind, f"{surface}, {data}")
        sizes = f"{self.unit}, {self.width}, {self.height}, {self.blocks}"
        return f"__spirv_Subgroup2DBlock{self.kind}INTEL({sizes}, {operands}); total += data[0];"

    def is_legal(self, arch):
        tdesc = xe.TDesc(0, SIDE, SIDE, SIDE, 0, 0, self.width, self.height, self.blocks)
        return all(each.severity != "error" for each in tdesc.check(self.unit, arch=arch, **KINDS[self.kind]))

    def neighbours(self):
        """Those that are twice or half as large in one way."""
        for field in "width", "height", "blocks":
            yield self._replace(**{field: getattr(self, field) * 2})
            yield self._replace(**{field: getattr(self, field) // 2})


def shapes_for(arch):
    """The compiler takes only powers of two."""
    sizes = ([1 << power for power in range(count)] for count in (4, 9, 7, 4))
    legal = {each: each.is_legal(arch) for each in itertools.starmap(Shape, itertools.product(KINDS, *sizes))}
    if IS_WHOLE:
        return legal
    on_edge = (each for each in legal if any(legal.get(other) is (not legal[each]) for other in each.neighbours()))
    return {each: legal[each] for each in on_edge if each.kind == "LoadTranspose" or each.height in (8, 64)}


def build(shapes, arch):
    """One kernel, with a line for each shape."""
    head = "kernel void k(global uint *memory, global uint *out) { uint data[64] = {0}, total = 0;"
    lines = [f"{DECLARATIONS}__attribute__((intel_reqd_sub_group_size(16))) {head}"]
    lines += [*(each.call(index) for index, each in enumerate(shapes)), "out[get_global_id(0)] = total; }"]
    return xe.Module.from_opencl("\n".join(lines), arch, "-cl-std=CL3.0")


@pytest.mark.parametrize("arch", ARCHS)
def test_a_shape_is_an_error_just_if_the_compiler_refuses_or_splits_it(arch):
    legal = shapes_for(arch)
    with pytest.raises(xe.CompileError) as caught:
        build(legal, arch)
    shapes, errors = list(legal), re.findall(r"bits, (.*) \(in file: \S*:(\d+)\)", str(caught.value))
    refusals = {shapes[int(line) - FIRST_LINE]: reason for reason, line in errors}
    lacking = {shape for shape, reason in refusals.items() if reason.startswith(NOT_IN_THE_HARDWARE)}

    accepted = [each for each in shapes if each not in refusals]
    arrays = np.zeros((SIDE, SIDE // 4), np.uint32), np.zeros(16, np.uint32)
    run = xe.launch(build(accepted, arch)["k"], *arrays, global_size=16, trace=True, check="report")
    sent = Counter(accepted[each.line - FIRST_LINE] for each in run.messages if each.kind.startswith("block2d"))
    split = {shape for shape, count in sent.items() if count > 1}

    print(f"\n{arch}: {len(lacking)} refused, {len(split)} split, {len(refusals) - len(lacking)} too small", end=", ")
    print(f"{len(sent) - len(split)} sent")
    assert sent.keys() == set(accepted)
    assert {shape for shape in shapes if not legal[shape]} == lacking | split
    assert not [each for each in run.findings if each.severity == "error"]
