"""The two examples that define the API, word for word."""

import numpy as np

import xesim as xe


def test_a_tile_at_a_time():
    a = np.arange(32 * 64, dtype=np.float16).reshape(32, 64)
    desc = xe.TileDesc(32, 16, 16, 16, "vnni_tiled")  # tile x, tile y, block x, block y, as in XeTLA
    tile = xe.Tile(xe.fp16, desc)
    payload = xe.MemPayload(xe.MemDesc(a, x=16, y=8), desc, "block_2d")

    access = xe.tile_load(tile, payload)  # as a cell's last line, it draws itself
    assert (tile.numpy() == a[8:24, 16:48]).all()  # matrix order
    assert tile.reg.numpy()[1] == a[9, 16]  # register order
    assert access.messages and not access.findings  # noqa: PT018
    payload.update_tdesc(16, "y_dir")


def test_a_kernel():
    DESC = xe.TileDesc(32, 16, 16, 8)

    @xe.kernel
    def scale(item: xe.NdItem, src: xe.Pointer, dst: xe.Pointer, m: int, n: int, factor: float) -> None:
        x = (item.get_group(0) * 4 + item.get_local_linear_id()) * DESC.tile_size_x
        tile = xe.Tile(src.dtype, DESC)
        load = xe.MemPayload(xe.MemDesc(src, n, m, n, x=x), DESC, "block_2d")
        store = xe.MemPayload(xe.MemDesc(dst, n, m, n, x=x), DESC, "block_2d")
        for _ in range(0, m, DESC.tile_size_y):  # a run-time loop, because m is a run-time value
            xe.tile_load(tile, load)
            tile.reg = (tile.reg.astype(xe.fp32) * factor).astype(dst.dtype)
            xe.tile_store(tile, store)
            load.update_tdesc(DESC.tile_size_y, "y_dir")
            store.update_tdesc(DESC.tile_size_y, "y_dir")

    src = np.ones((100, 256), np.float16)
    dst = np.empty_like(src)
    run = xe.launch(scale, src, dst, 100, 256, 0.5, groups=2, threads=4)
    assert (dst == 0.5).all() and not run.findings  # noqa: PT018
