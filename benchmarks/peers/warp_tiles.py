"""Warp's tile kernels, compiled for the CPU, with its bounds checks off. The best of a few tilings counts."""

import functools

import warp as wp

from benchmarks.peers.problems import EPSILON, Candidate, report

Matrix, Row = wp.array2d(dtype=wp.float16), wp.array(dtype=wp.float16)
kernel = functools.partial(wp.kernel, module="unique", enable_backward=False)


def tiled(tiling, body, rows, columns=None):
    """A block for each `rows` x `columns` of the output."""

    def prepare(*arrays):
        height, width = arrays[-1].shape
        blocks = (height // rows, width // (columns or width))
        views = [wp.array(each, copy=False, device="cpu") for each in arrays]
        return lambda: wp.launch_tiled(body, dim=blocks, inputs=views, block_dim=1, device="cpu")

    return Candidate(tiling, prepare)


def copy(m, n):
    @kernel
    def body(src: Matrix, dst: Matrix):
        i, j = wp.tid()
        tile = wp.tile_load(src, shape=(m, n), offset=(i * m, j * n), bounds_check=False)
        wp.tile_store(dst, tile, offset=(i * m, j * n), bounds_check=False)

    return tiled(f"{m} x {n} tiles", body, m, n)


def layer_norm(n):
    @wp.func
    def load(row: Row, at: int):
        return wp.tile_astype(wp.tile_load(row, shape=n, offset=at, bounds_check=False), dtype=float)

    @kernel
    def body(x: Matrix, gamma: Row, beta: Row, out: Matrix):
        i, _ = wp.tid()
        columns = x.shape[1]
        totals, squares = wp.tile_zeros(shape=n, dtype=float), wp.tile_zeros(shape=n, dtype=float)
        for at in range(0, columns, n):
            values = load(x[i], at)
            totals += values
            squares += wp.tile_map(wp.mul, values, values)
        mean = wp.tile_sum(totals)[0] / float(columns)
        scale = 1.0 / wp.sqrt(wp.tile_sum(squares)[0] / float(columns) - mean * mean + EPSILON)
        for at in range(0, columns, n):
            normal = wp.tile_map(wp.sub, load(x[i], at), mean) * scale
            result = wp.tile_map(wp.mul, normal, load(gamma, at)) + load(beta, at)
            wp.tile_store(out[i], wp.tile_astype(result, dtype=wp.float16), offset=at, bounds_check=False)

    return tiled(f"tiles of {n}", body, 1)


def gemm(m, n, k):
    @kernel
    def body(a: Matrix, b: Matrix, out: Matrix):
        i, j = wp.tid()
        total = wp.tile_zeros(shape=(m, n), dtype=float)
        for at in range(0, a.shape[1], k):
            left = wp.tile_load(a, shape=(m, k), offset=(i * m, at), bounds_check=False)
            right = wp.tile_load(b, shape=(k, n), offset=(at, j * n), bounds_check=False)
            # Widening first is twice as fast as a product of fp16 tiles.
            wp.tile_matmul(wp.tile_astype(left, dtype=float), wp.tile_astype(right, dtype=float), total)
        wp.tile_store(out, wp.tile_astype(total, dtype=wp.float16), offset=(i * m, j * n), bounds_check=False)

    return tiled(f"{m} x {n} x {k} tiles", body, m, n)


if __name__ == "__main__":
    report(wp.__version__, "copy", 1, [copy(32, 32), copy(1, 64), copy(1, 256), copy(8, 2048)])
    report(wp.__version__, "layer_norm", 1, [layer_norm(each) for each in (16, 64, 256, 1024)])
    report(wp.__version__, "gemm", 1, [gemm(64, 64, 8), gemm(64, 64, 32), gemm(128, 128, 16), gemm(128, 128, 32)])
