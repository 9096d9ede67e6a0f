"""OpenCL's math functions, which the compiler expands into hundreds of instructions each, against numpy's.

The bounds are those of the OpenCL C specification, in units in the last place.
"""

import math
import os

import numpy as np
import pytest

import xesim as xe

ITEMS = 256
TYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
ARCHES = ["pvc", "bmg", "dg2"] if os.environ.get("XESIM_EVERY_TARGET") else ["bmg"]
TARGETS = [(arch, kind) for arch in ARCHES for kind in TYPES if (arch, kind) != ("dg2", "double")]


def by_element(function):
    return lambda x: np.array([function(each) for each in x.tolist()])


# The reference, the bound, and the range of each argument.
FUNCTIONS = {
    "sin(x)": (np.sin, 4, (-1e4, 1e4)),
    "cos(x)": (np.cos, 4, (-7, 7)),
    "tan(x)": (np.tan, 5, (-1.5, 1.5)),
    "asin(x)": (np.arcsin, 4, (-1, 1)),
    "acos(x)": (np.arccos, 4, (-1, 1)),
    "atan(x)": (np.arctan, 5, (-50, 50)),
    "atan2(x, y)": (np.arctan2, 6, (-5, 5), (-5, 5)),
    "sinh(x)": (np.sinh, 4, (-9, 9)),
    "cosh(x)": (np.cosh, 4, (-9, 9)),
    "tanh(x)": (np.tanh, 5, (-5, 5)),
    "asinh(x)": (np.arcsinh, 4, (-99, 99)),
    "acosh(x)": (np.arccosh, 4, (1, 99)),
    "atanh(x)": (np.arctanh, 5, (-0.99, 0.99)),
    "exp(x)": (np.exp, 3, (-9, 9)),
    "exp2(x)": (np.exp2, 3, (-13, 13)),
    "exp10(x)": (lambda x: 10**x, 3, (-4, 4)),
    "expm1(x)": (np.expm1, 3, (-2, 2)),
    "log(x)": (np.log, 3, (0.001, 9)),
    "log2(x)": (np.log2, 3, (0.001, 9)),
    "log10(x)": (np.log10, 3, (0.001, 9)),
    "log1p(x)": (np.log1p, 2, (-0.9, 9)),
    "pow(x, y)": (np.power, 16, (0.1, 9), (-4, 4)),
    "cbrt(x)": (np.cbrt, 2, (-99, 99)),
    "sqrt(x)": (np.sqrt, 3, (0, 99)),
    "rsqrt(x)": (lambda x: x**-0.5, 2, (0.01, 99)),
    "x / y": (np.divide, 2.5, (-99, 99), (0.01, 9)),
    "hypot(x, y)": (np.hypot, 4, (-99, 99), (-99, 99)),
    "fmod(x, y)": (np.fmod, 0, (-999, 999), (0.1, 9)),
    "erf(x)": (by_element(math.erf), 16, (-3, 3)),
    "erfc(x)": (by_element(math.erfc), 16, (-2, 2)),
    "tgamma(x)": (by_element(math.gamma), 16, (0.1, 7)),
}


def results(arch, kind):
    """The arguments and the results of every function, and the findings."""
    dtype, random = TYPES[kind], np.random.default_rng(0)
    cases = "".join(f"case {at}: out[i] = {call}; break;\n" for at, call in enumerate(FUNCTIONS))
    source = f"""
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void apply(global const {kind} *xs, global const {kind} *ys, global {kind} *out) {{
        int i = get_global_id(0);
        {kind} x = xs[i], y = ys[i];
        switch (i / {ITEMS}) {{ {cases} }}
    }}"""
    x, y = (np.array([random.uniform(*row[2:][axis], ITEMS) for row in FUNCTIONS.values()], dtype) for axis in (0, -1))
    out = np.zeros_like(x)
    run = xe.launch(xe.Module.from_opencl(source, arch)["apply"], x, y, out, global_size=x.size, local_size=64)
    return dict(zip(FUNCTIONS, zip(x, y, out, strict=True), strict=True)), run.findings


@pytest.mark.parametrize(("arch", "kind"), TARGETS)
def test_each_function_is_within_its_bound(arch, kind):
    found, findings = results(arch, kind)
    errors = {}
    for call, (reference, bound, *ranges) in FUNCTIONS.items():
        *arguments, out = found[call]
        exact = reference(*(each.astype(np.longdouble) for each in arguments[: len(ranges)]))
        error = np.max(abs(out - exact) / np.spacing(abs(exact).astype(out.dtype)))
        if not error <= bound:
            errors[call] = float(error)
    assert (errors, findings) == ({}, [])
