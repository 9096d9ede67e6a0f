"""How soon an answer comes in a process that is already running."""

import pathlib
import runpy
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from xesim.kernels.matmul import dense
from xesim.kernels.norm import forward

import xesim as xe
from benchmarks.workloads import random_halves

_EDITS = 7
_SCALE = """
kernel void scale(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n)
        y[i] = FACTOR * x[i];
}
"""


def _edit_seconds(module: ModuleType, old: str, new: str, run: Callable[[dict[str, Any]], Any]) -> float:
    """The median time from running an edited copy of a module to its checked result.

    Each edit adds an op that doubles the result, so none has been seen before.
    """
    source, times, results = pathlib.Path(str(module.__file__)).read_text(encoding="utf-8"), [], []
    assert old in source
    with tempfile.TemporaryDirectory() as folder:
        for number in range(1 + _EDITS):
            path = pathlib.Path(folder, f"edit_{number}.py")
            path.write_text(source.replace(old, new.format(" * 2" * number)), encoding="utf-8")
            started = time.perf_counter()
            results.append(run(runpy.run_path(str(path), run_name=f"{module.__package__}.edited")))
            times.append(time.perf_counter() - started)
    assert results[0].any()
    assert all((result == 2**number * results[0]).all() for number, result in enumerate(results))
    return statistics.median(times[1:])


def layer_norm_edit_seconds() -> float:
    x, gamma = random_halves(16, 1024), random_halves(1024)

    def run(names: dict[str, Any]) -> Any:
        names["layer_norm"](x, gamma, np.zeros_like(gamma), out := np.zeros(x.shape, np.float32))
        return out

    return _edit_seconds(forward, "* scale * factor", "* scale * factor{}", run)


def gemm_edit_seconds() -> float:
    a, b = random_halves(2, 64, 64)

    def run(names: dict[str, Any]) -> Any:
        names["gemm"](a, b, out := np.zeros(a.shape, np.float32))
        return out

    return _edit_seconds(dense, "    store_product(acc", "    acc.reg = acc.reg{}\n    store_product(acc", run)


def opencl_edit_seconds() -> tuple[float, float]:
    """The median time from an edit of OpenCL C to its checked result, and the part of it that building takes.

    The source has the time in it, so no build of it is in the cache.
    """
    x, totals, builds = np.arange(1000, dtype=np.float32), [], []
    for factor in range(1 + _EDITS):
        started = time.perf_counter()
        module = xe.Module.from_opencl(f"// {time.time_ns()}\n{_SCALE.replace('FACTOR', str(factor + 2))}", "bmg")
        builds.append(time.perf_counter() - started)
        xe.launch(module["scale"], x, y := np.zeros_like(x), x.size, global_size=1024, local_size=64)
        totals.append(time.perf_counter() - started)
        assert (y == (factor + 2) * x).all()
    return statistics.median(totals[1:]), statistics.median(builds[1:])


@xe.kernel
def increment(item: xe.NdItem, counters: xe.Pointer) -> None:
    xe.store_block(counters, xe.load_block(counters, 16) + 1)


def tiny_launch_seconds() -> float:
    counters = np.zeros(16, np.int32)
    times = timeit.repeat(lambda: xe.launch(increment, counters), number=1, repeat=200)
    assert (counters == len(times)).all()
    return statistics.median(times)


def tile_load_seconds() -> float:
    matrix, desc = random_halves(32, 64), xe.TileDesc(32, 16, 16, 16, "vnni_tiled")
    tile, payload = xe.Tile(xe.fp16, desc), xe.MemPayload(xe.MemDesc(matrix, x=16, y=8), desc, "block_2d")
    times = timeit.repeat(lambda: xe.tile_load(tile, payload), number=1, repeat=200)
    assert (tile.numpy() == matrix[8:24, 16:48]).all()
    return statistics.median(times)
