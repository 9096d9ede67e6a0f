"""CPU time to lower and build the library's kernels for a device: `python -m benchmarks.device [DEVICE]`."""

import sys
import time

import numpy as np

import xesim as xe
from xesim import kernels


def layer_norm(columns: int, **options: object) -> xe.Run:
    x, weights = np.ones((64, columns), np.float16), np.ones(columns, np.float16)
    fused = {"fused": "bias_rng_dropout_resAdd_ln", "bias": weights, "residual": x, "mask": np.empty(x.shape, np.uint8)}
    return kernels.layer_norm(x, weights, weights, np.empty_like(x), dropout_prob=0.1, **fused, **options)


def gemm(size: int, **options: object) -> xe.Run:
    a = np.ones((size, size), xe.bf16.dtype)
    return kernels.gemm(a, a, np.empty(a.shape, np.float32), **options)


def main(device: str = "opencl:cpu") -> None:
    started, row = time.process_time(), np.ones(4, np.float32)
    run = kernels.copy(row, row.copy(), device=device, check="off")
    print(f"{run.device}\n  loading the runtime, with a first small kernel: {time.process_time() - started:.1f} s")
    for name, launch, size, target_seconds in (
        ("fused layer norm, 1024 columns", layer_norm, 1024, 10),
        ("fused layer norm, 1000 columns", layer_norm, 1000, 10),
        ("bf16 GEMM, 256 x 256 x 256", gemm, 256, 30),
    ):
        seconds = []
        for _ in range(2):
            started = time.process_time()
            launch(size, device=device, check="off")
            seconds.append(time.process_time() - started)
        verdict = f"{'within' if seconds[0] <= target_seconds else 'MISSES'} {target_seconds} s"
        print(f"  {name}: first launch {seconds[0]:.1f} s, {verdict}; second {seconds[1] * 1e3:.0f} ms", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
