"""The register of faulty kernels and their mended twins.

One function is both: `faulty` is known while tracing, and picks the fault. The line at which the finding is due
ends with `# !`, and the line of its other party with `# ?`.
"""

import inspect

import attrs
import numpy as np

import xesim as xe

PAIRS = []


@attrs.frozen
class Pair:
    rule: str
    kernel: xe.Kernel
    arrays: tuple
    element: tuple | None
    says: str
    report: str | None
    also: frozenset
    options: dict

    @property
    def name(self):
        return self.kernel.__name__

    def launch(self, faulty, **options):
        arrays = [each() if callable(each) else each.copy() for each in self.arrays]
        return xe.launch(self.kernel, faulty, *arrays, check="report", **self.options | options)

    def line_marked(self, mark):
        lines, first = inspect.getsourcelines(self.kernel.__wrapped__)
        return next((first + at for at, line in enumerate(lines) if line.rstrip().endswith(f"# {mark}")), None)


def pair(rule, *arrays, element=None, says="", report=None, also=(), **options):
    """`element` is the (buffer, index) that the finding names, and `report` the public report that it follows."""

    def register(function):
        PAIRS.append(Pair(rule, xe.kernel(function), arrays, element, says, report, frozenset(also), options))
        return function

    return register


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def halves(*shape):
    return np.ones(shape, np.float16)
