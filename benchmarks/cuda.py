"""The library's kernels on an NVIDIA GPU, beside PyTorch's: `python -m benchmarks.cuda`."""

import functools
import itertools
import statistics
from collections.abc import Callable

import torch

import xesim as xe
from xesim import kernels

_WARMUP, _REPEATS = 3, 20
_ON_GPU = {"device": "cuda", "check": "off"}


def time_torch(work: Callable[[], object]) -> float:
    """The runs are queued one behind another, so that no time is the host's."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(_WARMUP + _REPEATS + 1)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in itertools.pairwise(events[_WARMUP:])) * 1e-3


def compare(name: str, launch: Callable[[], xe.DeviceRun], baseline: Callable[[], object], target: float = 0) -> None:
    own = statistics.median([launch().device_seconds for _ in range(_WARMUP + _REPEATS)][_WARMUP:])
    other = time_torch(baseline)
    verdict = f", {'within' if own <= target * other else 'MISSES'} {target:g}x" * bool(target)
    print(f"  {name:48}{own * 1e3:8.3f} ms / {other * 1e3:.3f} ms = {own / other:.2f}x{verdict}", flush=True)


def random(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def copy(size: int = 16384) -> None:
    source, target, other = (random(size, size) for _ in range(3))
    launch = functools.partial(kernels.copy, source, target, **_ON_GPU)
    compare(f"fp16 copy, {size} x {size}, against a memcpy", launch, lambda: other.copy_(source), 2.5)
    assert torch.equal(target, source)


def layer_norm(rows: int = 65536, columns: int = 1024) -> None:
    x, out, gamma, beta = random(rows, columns), random(rows, columns), random(columns), random(columns)
    baseline = functools.partial(torch.nn.functional.layer_norm, x, (columns,), gamma, beta)
    launch = functools.partial(kernels.layer_norm, x, gamma, beta, out, **_ON_GPU)
    compare(f"fp16 layer norm, {rows} x {columns}", launch, baseline, 3)
    torch.testing.assert_close(out, baseline(), rtol=2e-3, atol=2e-3)


def gemm(size: int = 4096) -> None:
    a, b, out = (random(size, size, dtype=torch.bfloat16) for _ in range(3))
    launch = functools.partial(kernels.gemm, a, b, out, **_ON_GPU)
    compare(f"bf16 GEMM, {size} cubed, against tensor cores", launch, lambda: a @ b)
    torch.testing.assert_close(out.float(), a.float() @ b.float(), rtol=2**-7, atol=0.01)


def main() -> None:
    print(next(each for each in xe.devices() if each.selector == "cuda:0"), "and PyTorch", torch.__version__)
    copy()
    layer_norm()
    gemm()


if __name__ == "__main__":
    main()
