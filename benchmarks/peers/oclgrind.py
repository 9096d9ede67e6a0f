"""Launches kernels.cl under `oclgrind --data-races`."""

from pathlib import Path

from benchmarks.peers.oclgrind_device import VERSION, build, finding_no_fault, launcher
from benchmarks.peers.problems import EPSILON, Candidate, report

ITEMS, CHUNKS = 16, 4
ROWS = 8  # 128 accumulators a work-item, as many as fit in the registers of a GPU

program = build(Path(__file__).with_name("kernels.cl"), ITEMS=ITEMS, CHUNKS=CHUNKS, ROWS=ROWS, EPSILON=f"{EPSILON}f")


def copy(src, dst):
    return launcher(program.copy, (src, dst), (), (src.nbytes // 64,), (64,))


def layer_norm(x, *others):
    return launcher(program.layer_norm, (x, *others), (), (len(x) * ITEMS,), (ITEMS,))


def gemm(a, b, out):
    return launcher(program.gemm, (a, b, out), b.shape[::-1], (b.shape[1] // 16, len(a) // ROWS), (8, 2))


if __name__ == "__main__":
    with finding_no_fault(program.race):
        report(VERSION, "copy", 4, [Candidate("64 bytes an item", copy)])
        report(VERSION, "layer_norm", 8, [Candidate(f"{ITEMS} items a row", layer_norm)])
        report(VERSION, "gemm", 8, [Candidate(f"{ROWS} x 16 an item", gemm)])
