"""Random OpenCL C kernels whose results the language defines, so that any two implementations must agree.

Whatever decides a branch or an integer is computed exactly. A function that OpenCL lets be inexact only feeds an
output of its own, which has that function's bound. Each kernel has a few of the features, since compiling is dear.
"""

import functools
import random
from typing import NamedTuple

import numpy as np

from tests.compiled.expressions import FLOATS, INPUTS, INTEGERS
from tests.compiled.statements import COUNTERS, ROLLED, Statements
from xesim.hardware.layouts import round_up

HEADER = """\
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
"""
GROUPS = 2
FEATURES = ("private", "table", "helper", "vector", "cells", "atomic", "shared", "tally", "sub_group", "math", "record")
_CELLS = 4
"""The elements of `cells` that each work-item owns."""
_DTYPES = dict(zip(INTEGERS + FLOATS, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"], strict=True))


class Function(NamedTuple):
    text: str
    """In OpenCL C, of x and y."""
    exact: object
    """The same in numpy."""
    ulps: tuple[float, float, float]
    """The specification's bounds for half, float and double."""


FUNCTIONS = (
    *[Function("x / y", np.divide, (1, 2.5, 0.5))] * 3,
    *[Function("sqrt(x)", lambda x, _: np.sqrt(x), (1.5, 3, 0.5))] * 2,
    Function("rsqrt(x)", lambda x, _: 1 / np.sqrt(x), (1, 2, 2)),
    Function("exp(x)", lambda x, _: np.exp(x), (2, 3, 3)),
    Function("exp2(x)", lambda x, _: np.exp2(x), (2, 3, 3)),
    Function("expm1(x)", lambda x, _: np.expm1(x), (2, 3, 3)),
    Function("log(x)", lambda x, _: np.log(x), (2, 3, 3)),
    Function("log2(x)", lambda x, _: np.log2(x), (2, 3, 3)),
    Function("log1p(x)", lambda x, _: np.log1p(x), (2, 2, 2)),
    Function("sin(x)", lambda x, _: np.sin(x), (2, 4, 4)),
    Function("cos(x)", lambda x, _: np.cos(x), (2, 4, 4)),
    Function("tanh(x)", lambda x, _: np.tanh(x), (2, 5, 5)),
    Function("atan(x)", lambda x, _: np.arctan(x), (2, 5, 5)),
    Function("cbrt(x)", lambda x, _: np.cbrt(x), (2, 2, 2)),
    Function("hypot(x, y)", np.hypot, (2, 4, 4)),
    Function("pow(x, y)", np.power, (4, 16, 16)),
    Function("fmod(x, y)", np.fmod, (0, 0, 0)),
    Function("fma(x, x, y)", lambda x, y: x * x + y, (0.5, 0.5, 0.5)),
)


class Program(NamedTuple):
    seed: int
    source: str
    local_size: int
    features: set[str]
    real: str
    """The type of `floats`."""
    cell: str
    """The type of `cells`."""
    function: Function | None
    """If there is one, the last three rows of `floats` are its x, its y and its result."""

    @property
    def name(self):
        return f"k{self.seed}"

    @property
    def sizes(self):
        return {"global_size": (GROUPS * self.local_size,), "local_size": (self.local_size,)}

    def inputs(self):
        rng = np.random.default_rng(self.seed)
        numbers = rng.integers(0, 1 << 64, INPUTS, np.uint64) >> rng.choice(np.uint64([0, 0, 20, 33, 50, 59]), INPUTS)
        numbers = np.where(rng.random(INPUTS) < 0.3, ~numbers, numbers)
        numbers[rng.choice(INPUTS, 8)] = np.uint64(
            [0, 1 << 7, 1 << 15, 1 << 31, 1 << 63, 2**31 - 1, 2**63 - 1, 2**64 - 1]
        )
        reals = (rng.standard_normal(INPUTS) * 10.0 ** rng.integers(-1, 3, INPUTS)).astype(np.float32)
        reals[rng.choice(INPUTS, 12)] = 0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 3e-6, 2.5, -0.5, 2**31, -5e18, 1e30
        return numbers, reals, np.int32(rng.integers(2, 6))

    def outputs(self):
        """As they are before the launch."""
        items = GROUPS * self.local_size
        return {
            "integers": np.zeros((4, items), np.uint64),
            "floats": np.zeros((4, items), _DTYPES[self.real]),
            "cells": np.arange(items * _CELLS).astype(_DTYPES[self.cell]),
            "counters": np.concatenate([np.arange(COUNTERS) * 0x1357913, np.arange(items)]).astype(np.int32),
            "totals": np.arange(COUNTERS, dtype=np.int64) * 0x135791357913579,
        }


def generate(seed, simd, *, has_double=True, is_optimised=True):
    return _Writer(seed, simd, FLOATS[: 2 + has_double], is_optimised).program()


class _Writer:
    def __init__(self, seed, simd, floats, is_optimised):
        self.is_optimised = is_optimised
        self.seed, self.simd, self.random = seed, simd, random.Random(seed)
        self.pick = pick = self.random.choice
        self.features = set(self.random.sample(FEATURES, 2))
        self.real = pick(["float", *floats])
        variables = {"v0": "int", "v1": pick(INTEGERS)}
        variables["v2"] = self.real if "math" in self.features or self.random.random() < 0.5 else pick(INTEGERS)
        self.kinds = [*variables.values(), pick(INTEGERS + floats)]
        self.body = Statements(self.random, variables)
        # The size of a partial sub-group is a power of two, so that a mask brings any lane into it.
        self.local_size = pick([simd, 2 * simd, 2 * simd, simd + 4, simd + 8])
        self.items, self.cell = GROUPS * self.local_size, pick(self.kinds)
        self.before, self.first, self.last, self.collectives = [], [], [], []
        """Lines before the kernel, at its start and at its end; and writers of statements for all work-items."""
        self.function = None

    def program(self):
        body = self.body
        for at, (name, kind) in enumerate(body.variables.items()):
            self.first.append(f"{kind} {name} = {self.load(kind, f'id + {50 * at}')};")
            self.last.append(
                f"integers[{at * self.items} + id] = {name};" if kind in INTEGERS else f"floats[id] = {name};"
            )
        for feature in FEATURES:
            if feature in self.features:
                getattr(self, f"add_{feature}")()
        parts = [functools.partial(body.statement, 2), *self.collectives]
        parts += [self.pick(body.simple[1:] or body.simple)]
        if self.is_optimised:
            parts += [functools.partial(body.statement, 1), body.assign]
        self.random.shuffle(parts)
        lines = []
        for at, part in enumerate(parts):
            # ocloc 26.27 may put a part of a loop with two entries at the kernel's end. The work-items that go there
            # then come late to every barrier and sub-group function that follows the loop.
            body.may_tangle = not any(each in self.collectives for each in parts[at:])
            lines += part()
        if self.random.random() < 0.25:  # no work-item waits for another from here on
            body.exits = ["return;"]
            lines += [*self.last[:3], *body.branch(1), f"if ({body.condition()}) return;"]
        source = [
            *self.before,
            f"__attribute__((intel_reqd_sub_group_size({self.simd})))",
            f"kernel void k{self.seed}(global const ulong *numbers, global const float *reals, int n,",
            f"    global ulong *integers, global {self.real} *floats, global {self.cell} *cells,",
            "    global int *counters, global long *totals) {",
            "const int id = get_global_id(0), lid = get_local_id(0);",
            *filter(None, self.first + lines + self.last),
            "}\n",
        ]
        return Program(
            self.seed, "\n".join(source), self.local_size, self.features, self.real, self.cell, self.function
        )

    @staticmethod
    def load(kind, index):
        if kind == "double":
            return f"reals[{index}] * 1.0123456789012345"
        return f"({kind}){'reals' if kind in FLOATS else 'numbers'}[{index}]"

    def add_writable(self, name, kind, length):
        self.body.arrays.append((name, kind, length))
        self.body.stores.append((name, kind, length))
        self.body.simple.append(self.body.store)

    def add_private(self):
        """The compiler keeps a short array in registers, and a long one in memory."""
        kind, length = self.pick(self.kinds), self.pick([3, 4, 8, 13, 32, 100])
        fill = f"for (int i = 0; i < {length}; i++) own[i] = {self.load(kind, 'id + i')};"
        # With optimisation off, ocloc 26.27 lets an array that ends inside a dword overlap the next variable.
        is_ragged = length * np.dtype(_DTYPES[kind]).itemsize % 4 and not self.is_optimised
        self.first += [f"{kind} own[{round_up(length, 4) if is_ragged else length}];", f"{ROLLED} {fill}"]
        self.add_writable("own", kind, length)
        element = self.body.cast("own[i]", kind, "ulong") if kind in INTEGERS else "convert_int_sat(own[i] * 16)"
        self.last += [
            f"ulong sum = 0; {ROLLED} for (int i = 0; i < {length}; i++) sum = rotate(sum, 7UL) ^ {element};",
            f"integers[{3 * self.items} + id] = sum;",
        ]

    def add_table(self):
        kind, length, name = self.pick(self.kinds), self.pick([3, 7, 16, 50]), f"table{self.seed}"
        self.before.append(
            f"constant {kind} {name}[] = {{{', '.join(self.body.constant(kind) for _ in range(length))}}};"
        )
        self.body.arrays.append((name, kind, length))
        self.body.simple.append(lambda: [self.body.folded("v1", f"{name}[{self.body.index(length)}]", kind)])

    def add_cells(self):
        self.first.append(f"global {self.cell} *mine = cells + id * {_CELLS};")
        self.add_writable("mine", self.cell, _CELLS)

    def add_helper(self):
        body, name, kind = self.body, f"helper{self.seed}", self.pick(self.kinds[:3])
        helper = Statements(self.random, {"a": kind, "b": "int"})
        helper.exits = ["return a;"]
        by_pointer = self.random.random() < 0.4
        self.before += [
            self.pick(["", "__attribute__((noinline))", "__attribute__((noinline))"]),
            f"{kind} {name}({kind} a, {'private int *out' if by_pointer else 'int b'}, int id, int lid, int n) {{",
            "int b = *out;" * by_pointer,
            *self.pick([helper.loop, helper.branch])(1),
            f"if ({helper.condition()}) return a;",
            "*out = b ^ lid;" * by_pointer,
            f"{helper.folded('a', 'b', 'int')} return a; }}",
        ]

        def call():
            made = f"{name}({body.leaf(kind)}, {'&v0' if by_pointer else 'v0'}, id, lid, n)"
            return [f"{{ {kind} got = {made}; {body.folded(body.variable()[0], 'got', kind)} }}"]

        body.simple.append(call)

    def add_vector(self):
        # With optimisation off, ocloc 26.27 crashes on some stores to a vector's element by a run-time index.
        self.body.simple.append(functools.partial(self.body.vector, may_insert=self.is_optimised))

    def add_atomic(self):
        self.body.simple += [self.body.atomic] * 2

    def add_shared(self):
        kind = self.pick(self.kinds)
        self.first.append(f"local {kind} shared[{self.local_size}];")
        self.collectives.append(functools.partial(self.body.exchange, kind, self.local_size))

    def add_tally(self):
        self.first.append("local int tally[8];")
        self.collectives.append(self.body.tally)

    def add_sub_group(self):
        self.collectives += [functools.partial(self.body.sub_group, self.local_size % self.simd == 0)] * 2

    def add_record(self):
        """Structs with padding, which are copied whole."""
        body, kind, name = self.body, self.pick(self.kinds), f"Record{self.seed}"
        self.before.append(f"typedef struct {{ char tag; {kind} value; short count; }} {name};")
        fill = f"records[i].tag = i; records[i].value = {self.load(kind, 'id + i')}; records[i].count = lid;"
        self.first += [f"{name} records[3];", f"for (int i = 0; i < 3; i++) {{ {fill} }}"]

        def copy():
            return [
                f"{{ {name} r = records[{body.index(3)}]; r.count = {body.leaf('short')};",
                f"{body.folded(body.variable()[0], 'r.value', kind)} records[{body.index(3)}] = r; }}",
            ]

        body.simple.append(copy)
        self.last.append(f"counters[{COUNTERS} + id] ^= records[lid % 3].tag + 4 * records[n % 3].count;")

    def add_math(self):
        self.function = self.pick(FUNCTIONS)
        x, y, result = (f"floats[{row * self.items} + id]" for row in (1, 2, 3))
        self.last += [
            f"{self.real} x = v2, y = {self.load(self.real, 'id + 125')};",
            f"{x} = x; {y} = y; {result} = {self.function.text};",
        ]
