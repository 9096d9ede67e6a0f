"""OpenCL C kernels with no fault, chosen for code that a checker might take for one.

Each stands with a function that launches it by `run(*arguments, size=, local=)` and compares its results with numpy's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Right(NamedTuple):
    name: str
    source: str
    check: Callable


PROGRAMS = []


def right(source):
    """The source's kernel is called `NAME`, which stands for the function's name."""

    def register(check):
        PROGRAMS.append(Right(check.__name__, source.replace("NAME", check.__name__), check))

    return register


def numbers(shape, dtype=np.int32):
    """Whole and small, so that float arithmetic on them is exact in any order."""
    return np.random.default_rng(np.prod(shape)).integers(1, 100, shape).astype(dtype)


same = np.testing.assert_array_equal
