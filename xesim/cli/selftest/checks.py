"""What the self-test tries: for each kind of message, the shapes that the rule table allows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe
from xesim import kernels
from xesim.cli.selftest import probes
from xesim.hardware import shape_checks
from xesim.hardware.arch import DPAS_DEPTH_BYTES, DPAS_ROWS, Arch
from xesim.hardware.block2d import Block2d
from xesim.hardware.dtypes import UNSIGNED, Array
from xesim.hardware.rules import Breach, findings_on

_HEIGHTS = (1, 2, 4, 7, 8, 16, 32)
_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_BLOCK_1D_BYTES = (4, 8, 12, 16, 32, 64, 128, 256, 512)
_SPACES = {"global": xe.MemSpace.global_, "SLM": xe.MemSpace.local}
_DPAS_TYPES = (
    *((each, each) for each in (xe.fp16, xe.bf16, xe.tf32)),
    *itertools.product((xe.int8, xe.uint8), repeat=2),
)


@attrs.frozen
class Check:
    """One launch. The arguments are those of `cross_check`."""

    name: str
    parts: Sequence[str]
    """What each output tests."""
    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: dict[str, Any] = attrs.Factory(dict)


def all_checks(arch: Arch) -> Iterator[Check]:
    for family in (_blocks_1d, _loads_2d, _stores_2d, _lanes, _atomics, _dpas, _barriers, _library):
        yield from family(arch)


def _bits(shape: int | tuple[int, ...], dtype: xe.DType) -> Array:
    return np.random.default_rng(dtype.bits).integers(2, 1 << dtype.bits, shape, dtype.dtype)


def _small(shape: int | tuple[int, ...], dtype: xe.DType, seed: int) -> Array:
    """Whole numbers, so that no order of adding can round."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype.dtype)


def _is_legal(arch: Arch, breaches: Iterable[Breach]) -> bool:
    return all(each.severity != "error" for each in findings_on(arch, list(breaches)))


def _families_2d(arch: Arch, action: str) -> Iterator[tuple[str, list[str], tuple[Block2d, ...], xe.DType, xe.DType]]:
    """The legal blocks that differ only in height: their name, parts, type, and the unit that their builtins give."""
    kinds = {"": (False, False), " vnni": (False, True), " transposed": (True, False)}
    for kind, size, width, count in itertools.product(kinds, UNSIGNED, _WIDTHS, (1, 2, 4)):
        every = (Block2d(size, width, height, count, *kinds[kind]) for height in _HEIGHTS)
        blocks = tuple(
            each
            for each in every
            if _is_legal(arch, shape_checks.block_2d_breaches(each, action, xe.MemSpace.global_, arch))
        )
        if blocks:
            unit = 4 if kind == " vnni" else size * max(width // probes.LANES, 1)
            name, parts = f"2D {action} d{8 * size} {count}x{width}{kind}", [f"height {each.height}" for each in blocks]
            yield name, parts, blocks, UNSIGNED[size], UNSIGNED[unit]


def _surfaces(dtype: xe.DType, *count: int) -> Array:
    return _bits((*count, probes.SURFACE_ROWS, probes.SURFACE_PITCH_BYTES // dtype.itemsize), dtype)


def _loads_2d(arch: Arch) -> Iterator[Check]:
    grid = {"groups": (probes.CORNERS, probes.CORNERS)}
    for name, parts, blocks, dtype, unit in _families_2d(arch, "load"):
        images = tuple(np.zeros((probes.CORNERS**2, each.register_elems), dtype.dtype) for each in blocks)
        yield Check(name, parts, probes.load_2d, (_surfaces(dtype), images, blocks, unit), grid)


def _stores_2d(arch: Arch) -> Iterator[Check]:
    grid = {"groups": (probes.CORNERS, probes.CORNERS)}
    for name, parts, blocks, dtype, unit in _families_2d(arch, "store"):
        surfaces = tuple(_surfaces(dtype, probes.CORNERS**2) for _ in blocks)
        yield Check(
            name, parts, probes.store_2d, (_bits(blocks[-1].register_elems, dtype), surfaces, blocks, unit), grid
        )


def _row(dtype: xe.DType) -> Array:
    return _bits(probes.ROW_BYTES // dtype.itemsize, dtype)


def _blocks_1d(arch: Arch) -> Iterator[Check]:
    groups = len(probes.SHIFTS_BYTES)
    for space, (size, dtype) in itertools.product(_SPACES, UNSIGNED.items()):
        sizes = [each for each in _BLOCK_1D_BYTES if each % size == 0 and each <= arch.max_block_1d_bytes]
        outputs = tuple(np.zeros((groups, 2, probes.ROW_BYTES // size), dtype.dtype) for _ in sizes)
        arguments = _row(dtype), outputs, tuple(each // size for each in sizes), space == "SLM"
        parts = [f"{each} bytes" for each in sizes]
        yield Check(f"1D block d{8 * size} {space}", parts, probes.block_1d, arguments, {"groups": groups})


def _lanes(arch: Arch) -> Iterator[Check]:
    for space, (size, dtype) in itertools.product(_SPACES, UNSIGNED.items()):
        every = itertools.product((1, 8, 16, 32), (1, 3, 4))
        shapes = tuple(each for each in every if _is_legal(arch, shape_checks.lane_breaches(size, *each)))
        arguments = _row(dtype), tuple(np.zeros_like(_row(dtype)) for _ in shapes), shapes, space == "SLM"
        parts = [f"{lanes} lanes of {vector}" for lanes, vector in shapes]
        yield Check(f"gather and scatter d{8 * size} {space}", parts, probes.by_lanes, arguments)


def _atomics(arch: Arch) -> Iterator[Check]:
    for space, dtype in itertools.product(_SPACES, (xe.int16, xe.int32, xe.int64, xe.fp16, xe.fp32)):
        ops = tuple(
            op
            for op in xe.AtomicOp
            if (op in ("load", "store") or op.startswith("f") == dtype.is_float)
            and _is_legal(arch, shape_checks.atomic_breaches(op, dtype.itemsize, _SPACES[space], arch))
        )
        cells = tuple(_small(2 * probes.LANES, dtype, seed) for seed, _ in enumerate(ops, 1))
        yield Check(
            f"atomics {dtype} {space}",
            ops,
            probes.atomics,
            (_small(probes.LANES, dtype, 0), cells, ops, space == "SLM"),
        )


def _dpas(arch: Arch) -> Iterator[Check]:
    for a, b in _DPAS_TYPES:
        if a is xe.tf32 and arch.dpas_n != probes.LANES:
            continue
        depth, total, heights = (
            DPAS_DEPTH_BYTES // a.itemsize,
            xe.fp32 if a.is_float else xe.int32,
            range(1, DPAS_ROWS + 1),
        )
        sums = tuple(_small((rows, arch.dpas_n), total, rows) for rows in heights)
        arguments = _small((DPAS_ROWS, depth), a, 0), _small((depth, arch.dpas_n), b, 1), sums, arch.dpas_n
        yield Check(f"DPAS {a} x {b}", [f"{rows} rows" for rows in heights], probes.dpas, arguments, {"tolerance": 0})


def _barriers(arch: Arch) -> Iterator[Check]:
    for name in ("work-group barrier", "named barrier")[: 1 + arch.has_named_barriers]:
        rows = _bits((probes.RING_THREADS, probes.LANES), xe.uint32)
        arguments = rows, (np.zeros_like(rows),), name == "named barrier"
        yield Check(name, ["a ring"], probes.barriers, arguments, {"threads": probes.RING_THREADS})


def _library(arch: Arch) -> Iterator[Check]:
    """Whole kernels, on numbers that round."""
    x, y = np.random.default_rng(0).standard_normal((2, 72, 72)).astype(np.float16)
    for name, function, arguments in (
        ("copy", kernels.copy, (x, np.zeros_like(x))),
        ("transpose", kernels.transpose, (x, np.zeros_like(x))),
        ("GEMM", kernels.gemm, (x, y, np.zeros(x.shape, np.float32))),
        ("layer norm", kernels.layer_norm, (x[:, :64], y[0, :64], y[1, :64], np.zeros_like(x[:, :64]))),
    ):
        yield Check(f"library {name}", ["the result"], function, arguments)
