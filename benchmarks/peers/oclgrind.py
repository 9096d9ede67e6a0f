"""Launches kernels.cl under `oclgrind --data-races`, and proves that its race detection is on."""

import os
import re
from pathlib import Path

import numpy as np
import pyopencl as cl

from benchmarks.peers.problems import EPSILON, Candidate, report

ITEMS, CHUNKS = 16, 4
ROWS = 8  # 128 accumulators a work-item, as many as fit in the registers of a GPU

(platform,) = (each for each in cl.get_platforms() if each.name == "Oclgrind")
context = cl.Context(platform.get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build(
    [f"-DITEMS={ITEMS}", f"-DCHUNKS={CHUNKS}", f"-DROWS={ROWS}", f"-DEPSILON={EPSILON}f"], cache_dir=False
)


def launcher(name, arrays, scalars, items, group):
    """The last array is the output."""
    buffers = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=each) for each in arrays]
    kernel = cl.Kernel(program, name)
    return lambda: kernel(queue, items, group, *buffers, *map(np.int32, scalars)).wait()


def copy(src, dst):
    return launcher("copy", (src, dst), (), (src.nbytes // 64,), (64,))


def layer_norm(x, *others):
    return launcher("layer_norm", (x, *others), (), (len(x) * ITEMS,), (ITEMS,))


def gemm(a, b, out):
    return launcher("gemm", (a, b, out), b.shape[::-1], (b.shape[1] // 16, len(a) // ROWS), (8, 2))


def main():
    log = Path(os.environ["OCLGRIND_LOG"])
    launcher("race", [np.zeros(1, np.int32)], (), (2,), (1,))()
    planted = log.read_text()
    if "data race" not in planted:
        raise AssertionError("Oclgrind missed a planted race, so its race detection is off")
    version = re.search(r"Oclgrind ([\d.]+)", platform.version)[1]
    report(version, "copy", 4, [Candidate("64 bytes an item", copy)])
    report(version, "layer_norm", 8, [Candidate(f"{ITEMS} items a row", layer_norm)])
    report(version, "gemm", 8, [Candidate(f"{ROWS} x 16 an item", gemm)])
    if complaints := log.read_text().removeprefix(planted):
        raise AssertionError(f"Oclgrind finds fault with the kernels:\n{complaints}")


if __name__ == "__main__":
    main()
