"""The three problems as a peer gets them, and how a peer's process times and reports them."""

import json
import math
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads import random_halves

EPSILON = 1e-5
_TIMING_SECONDS = 1.0
_MOST_ROUNDS = 15


class Problem(NamedTuple):
    """The first rows of a workload. Every row costs the same, so time scales with them."""

    inputs: tuple[Any, ...]
    expected: Any
    rtol: float = 0
    atol: float = 0


def copy(scale: int) -> Problem:
    src = random_halves(2048 // scale, 2048)
    return Problem((src,), src.copy())


def layer_norm(scale: int) -> Problem:
    x, (gamma, beta) = random_halves(4096 // scale, 1024), random_halves(2, 1024)
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + EPSILON)
    return Problem((x, gamma, beta), normal * gamma + beta, rtol=2e-3, atol=2e-3)


def gemm(scale: int) -> Problem:
    a, b = random_halves(512 // scale, 512), random_halves(512, 512)
    return Problem((a, b), a.astype(np.float64) @ b.astype(np.float64), rtol=2e-3, atol=2e-2)


PROBLEMS = {each.__name__: each for each in (copy, layer_norm, gemm)}


class Candidate(NamedTuple):
    """One way for a peer to solve a problem."""

    tiling: str
    prepare: Callable[..., Callable[[], object]]
    """Takes the inputs and then the output, and returns the launch, which leaves its result in that output."""


def best_seconds(problem: Problem, candidate: Candidate) -> float:
    """The least CPU time of a launch, after a first one that may compile. Every launch's output is verified."""
    out = np.empty(problem.expected.shape, np.float16)
    launch = candidate.prepare(*problem.inputs, out)
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < _TIMING_SECONDS and len(times) <= _MOST_ROUNDS):
        out[...] = math.nan
        started = time.process_time()
        launch()
        times.append(time.process_time() - started)
        if not np.allclose(out, problem.expected, problem.rtol, problem.atol):
            raise AssertionError(f"the kernel with {candidate.tiling} does not agree with numpy")
    return min(times[1:])


def report(version: str, kernel: str, scale: int, candidates: Iterable[Candidate]) -> None:
    """Prints the best candidate's timing, as a line for the parent process."""
    problem = PROBLEMS[kernel](scale)
    seconds, tiling = min((best_seconds(problem, each), each.tiling) for each in candidates)
    print(
        json.dumps({"version": version, "kernel": kernel, "seconds": seconds * scale, "scale": scale, "tiling": tiling})
    )
