"""Runs random OpenCL C programs on the simulator and on Intel's OpenCL CPU device, and compares the results."""

from typing import NamedTuple

import numpy as np

import xesim as xe
from tests.compiled import programs, reference
from tests.compiled.expressions import FLOATS

BATCH_SIZE = 20
_OPTIONS = "-w -cl-std=CL3.0"
_GPUS = "pvc", "bmg", "dg2"
_UNOPTIMISED = "-cl-opt-disable"


class Target(NamedTuple):
    arch: str
    simd: int
    options: str = ""

    def __str__(self):
        return f"{self.arch}-simd{self.simd}{self.options}"


TARGETS = (
    *(Target(arch, simd) for arch in _GPUS for simd in (16, 32) for _ in range(3)),
    Target("dg2", 8),
    *(Target(arch, simd, _UNOPTIMISED) for arch in _GPUS[:2] for simd in (16, 32)),
    Target("dg2", 16, _UNOPTIMISED),
    Target("dg2", 8),
)
"""Those that take the least time come more often."""


class Batch:
    """Programs that are built as one module, which saves the compilers' start."""

    def __init__(self, target, seeds):
        self.target, self.options = target, f"{_OPTIONS} {target.options}"
        traits = {"has_double": target.arch != "dg2", "is_optimised": not target.options}
        self.programs = [programs.generate(seed, target.simd, **traits) for seed in seeds]
        self.source = programs.HEADER + "".join(each.source for each in self.programs)

    @classmethod
    def numbered(cls, number):
        return cls(TARGETS[number % len(TARGETS)], range(number * BATCH_SIZE, (number + 1) * BATCH_SIZE))

    def build(self):
        return xe.Module.from_opencl(self.source, arch=self.target.arch, options=self.options)

    def expect(self):
        """The device's outputs for each program."""
        # The device's optimiser takes several times as long as everything else.
        launch, results = reference.build(self.source, f"{_OPTIONS} {_UNOPTIMISED}"), []
        for program in self.programs:
            results.append(program.outputs())
            launch(program.name, *program.inputs(), *results[-1].values(), **program.sizes)
        return results


def judge(module, program, expected):
    """Everything that is wrong with the simulator's run of a program, in words."""
    outputs = program.outputs()
    run = xe.launch(module[program.name], *program.inputs(), *outputs.values(), **program.sizes, check="report")
    wrong = [str(finding) for finding in run.findings]
    for name, ours in outputs.items():
        theirs = expected[name]
        agrees = _are_equal(ours, theirs)
        if name == "floats" and program.function:
            agrees[3] |= _is_within_bound(program, *ours[1:])
        if not agrees.all():
            at = tuple(np.argwhere(~agrees)[0].tolist())
            wrong.append(f"{name}{list(at)} is {ours[at]!r} and not {theirs[at]!r}; {(~agrees).sum()} differ")
    return wrong


def _are_equal(a, b):
    return (a == b) | ((a != a) & (b != b))


def _is_within_bound(program, x, y, result):
    """The bound is about the true value, which numpy gives in extended precision."""
    ulps, info = program.function.ulps[FLOATS.index(program.real)], np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        true = program.function.exact(x.astype(np.longdouble), y.astype(np.longdouble))
        exponent = np.where(true == 0, info.minexp, np.maximum(np.frexp(true)[1] - 1, info.minexp))
        is_near = np.abs(result - true) <= ulps * np.ldexp(np.longdouble(info.eps), exponent)
        return is_near | _are_equal(result, true.astype(result.dtype))
