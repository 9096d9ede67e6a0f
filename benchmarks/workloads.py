"""The kernels that are timed, each with a baseline and a check of its result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

import xesim as xe


class Workload(NamedTuple):
    name: str
    launch: Callable[..., xe.Run]
    baseline: Callable[[], object]
    is_right: Callable[[], bool]
    nbytes: int
    """Of its arrays."""


def random_halves(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(np.float16)


def copy(rows: int = 2048, columns: int = 2048, **fixed: Any) -> Workload:
    src = random_halves(rows, columns)
    dst, other = np.zeros_like(src), np.zeros_like(src)
    return Workload(
        f"copy {rows} x {columns} fp16",
        lambda **options: xe.kernels.copy(src, dst, **fixed, **options),
        lambda: np.copyto(other, src),
        lambda: np.array_equal(src, dst),
        2 * src.nbytes,
    )


def scattered_copy(rows: int = 2048) -> Workload:
    """Rows of an odd length, so that every message is a gather or scatter of single elements."""
    return copy(rows, 2047, msg_type="unaligned_2d")._replace(name=f"scattered copy {rows} x 2047 fp16")


@intrinsic
def _widen(_, bits):
    return numba.float32(numba.uint16), lambda _, builder, __, args: builder.fpext(
        builder.bitcast(args[0], ir.HalfType()), ir.FloatType()
    )


@intrinsic
def _narrow(_, value):
    return numba.uint16(numba.float32), lambda _, builder, __, args: builder.bitcast(
        builder.fptrunc(args[0], ir.HalfType()), ir.IntType(16)
    )


@numba.njit(fastmath=True)
def fused_layer_norm(x, gamma, beta, out):
    """What one would write by hand: a row at a time, vectorised, with the CPU's own fp16 conversions."""
    columns = x.shape[1]
    values = np.empty(columns, np.float32)
    for row in range(x.shape[0]):
        total = squares = np.float32(0)
        for column in range(columns):
            values[column] = _widen(x[row, column])
            total += values[column]
        mean = total / np.float32(columns)
        for column in range(columns):
            squares += (values[column] - mean) * (values[column] - mean)
        scale = np.float32(1) / np.sqrt(squares / np.float32(columns) + np.float32(1e-5))
        for column in range(columns):
            out[row, column] = _narrow((values[column] - mean) * scale * _widen(gamma[column]) + _widen(beta[column]))


def layer_norm(rows: int = 4096, columns: int = 1024) -> Workload:
    x, (gamma, beta) = random_halves(rows, columns), random_halves(2, columns)
    out, other = np.zeros_like(x), np.zeros_like(x)

    def baseline() -> None:
        fused_layer_norm(*(each.view(np.uint16) for each in (x, gamma, beta, other)))

    return Workload(
        f"layer norm {rows} x {columns} fp16",
        lambda **options: xe.kernels.layer_norm(x, gamma, beta, out, **options),
        baseline,
        lambda: baseline() or np.allclose(out, other, rtol=2e-3, atol=2e-3),
        2 * x.nbytes,
    )


def gemm(m: int = 512, n: int = 512, k: int = 512) -> Workload:
    a, b, out = random_halves(m, k), random_halves(k, n), np.zeros((m, n), np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    return Workload(
        f"GEMM {m} x {n} x {k} fp16",
        lambda **options: xe.kernels.gemm(a, b, out, **options),
        lambda: wide_a @ wide_b,
        lambda: np.allclose(out, wide_a @ wide_b, rtol=2e-3, atol=2e-2),
        a.nbytes + b.nbytes + out.nbytes,
    )
