"""A kernel and a function to sweep, which goes astray in whatever way it is told to."""

import os
import signal
import sys

import numpy as np

import xesim as xe


@xe.kernel
def double(item, src, dst, desc):
    m, n = src.shape
    x, y = item.get_group(1) * desc.tile_size_x, item.get_group(0) * desc.tile_size_y
    tile = xe.Tile(src.dtype, desc)
    xe.tile_load(tile, xe.MemPayload(xe.MemDesc(src, n, m, n, x, y), desc, "block_2d"))
    tile.reg = tile.reg + tile.reg
    xe.tile_store(tile, xe.MemPayload(xe.MemDesc(dst, n, m, n, x, y), desc, "block_2d"))


@xe.kernel
def endless(item, out):
    """In its last work-group, which any of the launch's workers may take."""
    count = xe.int64(0) + item.get_group(0) - (item.get_group_range(0) - 1)
    while count >= 0:
        count += 1
        xe.store_block(out, xe.zeros(1, xe.int64) + count)


def launch_double(n=64, width=16, **options):
    """16 x n, in tiles of 8 x width. Columns beyond the last whole tile are left out."""
    src = np.random.default_rng(0).standard_normal((16, n)).astype(np.float16)
    dst = np.zeros_like(src)
    xe.launch(double, src, dst, xe.TileDesc(width, 8, width, 8), groups=(2, n // width), **options)
    return 2 * src, dst


def doubling(fate=None, **options):
    if fate == "raise":
        raise LookupError("no such tiling")
    if fate == "exit":
        sys.exit(3)
    if fate == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "spin":
        xe.launch(endless, np.zeros(1, np.int64), groups=64)
    return xe.compare(*launch_double(**options))


def messages(n, width):
    """A load and a store for each tile."""
    return 2 * 2 * (n // width)


def statuses(table):
    return [row.status for row in table]
