"""Triton kernels, for its interpreter. It pays for each operation, so the blocks are as large as GPUs take."""

import torch
import triton
import triton.language as tl

from benchmarks.peers.problems import EPSILON, Candidate, report


@triton.jit
def copy_blocks(src, dst, pitch, m: tl.constexpr, n: tl.constexpr):
    rows, columns = tl.program_id(0) * m + tl.arange(0, m), tl.program_id(1) * n + tl.arange(0, n)
    offsets = rows[:, None] * pitch + columns[None, :]
    tl.store(dst + offsets, tl.load(src + offsets))


@triton.jit
def normalize_rows(x, gamma, beta, out, epsilon, m: tl.constexpr, n: tl.constexpr):
    rows, columns = tl.program_id(0) * m + tl.arange(0, m), tl.arange(0, n)[None, :]
    offsets = rows[:, None] * n + columns
    values = tl.load(x + offsets).to(tl.float32)
    centred = values - tl.sum(values, 1, keep_dims=True) / n
    scale = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / n + epsilon)
    result = centred * scale * tl.load(gamma + columns).to(tl.float32) + tl.load(beta + columns).to(tl.float32)
    tl.store(out + offsets, result.to(tl.float16))


@triton.jit
def multiply_blocks(a, b, out, width, depth: tl.constexpr, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr):
    rows = (tl.program_id(0) * m + tl.arange(0, m))[:, None]
    columns = (tl.program_id(1) * n + tl.arange(0, n))[None, :]
    left, right = a + rows * depth + tl.arange(0, k)[None, :], b + tl.arange(0, k)[:, None] * width + columns
    total = tl.zeros((m, n), tl.float32)
    for _ in range(0, depth, k):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + k, right + k * width
    tl.store(out + rows * width + columns, total.to(tl.float16))


def copy(m, n):
    def prepare(*arrays):
        src, dst = map(torch.from_numpy, arrays)
        return lambda: copy_blocks[len(src) // m, src.shape[1] // n](src, dst, src.stride(0), m, n)

    return Candidate(f"{m} x {n} blocks", prepare)


def layer_norm(m):
    def prepare(*arrays):
        x, *others = map(torch.from_numpy, arrays)
        return lambda: normalize_rows[(len(x) // m,)](x, *others, EPSILON, m, x.shape[1])

    return Candidate(f"{m} rows a block", prepare)


def gemm(m, n, k):
    def prepare(*arrays):
        a, b, out = map(torch.from_numpy, arrays)
        return lambda: multiply_blocks[len(a) // m, b.shape[1] // n](a, b, out, b.shape[1], len(b), m, n, k)

    return Candidate(f"{m} x {n} x {k} blocks", prepare)


if __name__ == "__main__":
    report(triton.__version__, "copy", 1, [copy(128, 128)])
    report(triton.__version__, "layer_norm", 1, [layer_norm(16)])
    report(triton.__version__, "gemm", 1, [gemm(128, 256, 64)])
