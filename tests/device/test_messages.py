"""Raw messages and atomics that the tile layer never sends."""

import numpy as np
import pytest

import xesim as xe

LANES = 19


@xe.kernel
def every_atomic(item, cells, found, values, names, is_local):
    """Each op has its own row of cells, and some lanes are off."""
    lane, size = xe.arange(LANES), cells.dtype.itemsize
    memory = xe.local_memory((len(names), 32), cells.dtype) if is_local else cells
    value, lanes = xe.load_block(values, 32)[:LANES], {"byte_offsets": lane[::-1] * size, "pred": lane % 5 != 2}
    for row, name in enumerate(names):
        if is_local:
            xe.store_block(memory + 32 * row, xe.load_block(cells + 32 * row, 32))
        given = {} if name in ("iinc", "idec", "load") else {"value": value}
        given |= {"expected": value[::-1]} if "cmpxchg" in name else {}
        xe.scatter(found + 32 * row, xe.atomic(name, memory + 32 * row, **given, **lanes), **lanes)
        if is_local:
            xe.store_block(cells + 32 * row, xe.load_block(memory + 32 * row, 32))


@pytest.mark.parametrize("is_local", [False, True], ids=["global", "SLM"])
@pytest.mark.parametrize("dtype", [xe.uint16, xe.int32, xe.int64, xe.fp16, xe.fp32], ids=str)
def test_every_atomic(dtype, is_local, exact):
    names = tuple(
        op.name for op in xe.AtomicOp if op.name in ("load", "store") or op.name.startswith("f") == dtype.is_float
    )
    random = np.random.default_rng(0)
    cells, values = (random.integers(-2, 3, shape).astype(dtype.dtype) for shape in ((len(names), 32), 32))
    exact(every_atomic, cells, np.zeros_like(cells), values, names, is_local, check="report")


@xe.kernel
def add_floats(item, cells, values):
    start = item.get_group(0) * 16
    for row, name in enumerate(("fadd", "fsub")):
        lanes = (xe.arange(16) + start + row * values.shape[0]) * cells.dtype.itemsize
        xe.atomic(name, cells, xe.load_block(values + start, 16), byte_offsets=lanes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_atomics_keep_denormals(dtype, device, request):
    if dtype is np.float64:
        request.getfixturevalue("needs_fp64")
    sizes = np.finfo(dtype).smallest_normal * np.array([0, 2**-9, 0.75, 1, 1.25, 2**12, 2**25, 2**26 + 8], np.float64)
    found, values = (each.ravel().astype(dtype) for each in np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2))
    cells = np.stack([found, found])
    xe.launch(add_floats, cells, values, groups=16, device=device)
    assert cells.tobytes() == np.stack([found + values, found - values]).tobytes()


@xe.kernel
def from_any_byte(item, source, target):
    size, start = source.dtype.itemsize, item.get_group(0)
    lanes = xe.arange(16) * (size + 1) + start
    xe.scatter(target + 128 * start, xe.gather(source, byte_offsets=lanes), byte_offsets=lanes)
    xe.store_block((target + 128 * start + 40).add_bytes(start), xe.load_block(source.add_bytes(start), 64))


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_lanes_and_blocks_at_any_address(dtype, exact):
    source = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 128, dtype)
    exact(from_any_byte, source, np.zeros((8, 128), dtype), groups=8, check="report", lowering="portable")


@xe.kernel
def histogram(item, data, counts):
    start = (item.get_group(0) * item.get_local_range(0) + item.get_local_id(0)) * 32
    xe.atomic("iinc", counts, byte_offsets=xe.load_block(data + start, 32) * counts.dtype.itemsize)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
def test_contended_atomics_lose_nothing(dtype, device):
    data, counts = np.random.default_rng(0).integers(0, 5, 64 * 8 * 32, np.int32), np.zeros(5, dtype)
    xe.launch(histogram, data, counts, groups=64, threads=8, device=device)
    assert counts.tolist() == np.bincount(data).tolist()


@xe.kernel
def vector_lanes(item, source, target, lanes: xe.Const[int]):
    offsets, enabled = xe.arange(lanes)[::-1] * 16, xe.arange(lanes) % 3 != 1
    data = xe.gather(source, byte_offsets=offsets, pred=enabled, vector=3, other=7)
    xe.scatter(target, data + xe.arange(3 * lanes), byte_offsets=xe.arange(lanes) * 12, vector=3)


@pytest.mark.parametrize("lanes", [1, 8, 32])
def test_gathers_and_scatters_of_vectors(lanes, exact):
    exact(vector_lanes, np.arange(128, dtype=np.int32), np.zeros(96, np.int32), lanes)


@xe.kernel
def load_image(item, surface, images, shape: xe.Const[tuple], transpose, vnni):
    x, y = item.get_group(0) * 12 - 12, item.get_group(1) * 9 - 5
    row_bytes = surface.shape[1] * surface.dtype.itemsize
    tdesc = xe.TDesc(surface, row_bytes, surface.shape[0], row_bytes, x, y, *shape)
    xe.prefetch_2d(tdesc)
    image = xe.load_2d(tdesc, transpose=transpose, vnni=vnni)
    xe.scatter(
        images + item.get_group_linear_id() * 1024, image + 1, byte_offsets=xe.arange(image.size) * image.dtype.itemsize
    )


@pytest.mark.parametrize(
    ("dtype", "shape", "transpose", "vnni"),
    [
        (np.uint16, (12, 5, 2), False, False),
        (np.uint8, (16, 8, 4), False, True),
        (np.uint32, (3, 7, 1), True, False),
        (np.uint64, (4, 8, 1), True, False),
    ],
)
def test_2d_loads_pad_and_clip_on_every_side(dtype, shape, transpose, vnni, exact):
    surface = np.random.default_rng(0).integers(1, 200, (12, 64), dtype)
    exact(load_image, surface, np.zeros((21, 1024), dtype), shape, transpose, vnni, groups=(7, 3), check="report")


@xe.kernel
def neighbours(item, memory):
    for _ in xe.range(3):
        lanes = xe.arange(16) * 4
        xe.scatter(memory + 1, xe.gather(memory, byte_offsets=lanes) * 2, byte_offsets=lanes)


def test_a_lane_sees_what_another_lane_of_its_thread_stored(exact):
    exact(neighbours, np.arange(17, dtype=np.int32))


@xe.kernel
def whereabouts(item, out):
    ids = [get(axis) for get in (item.get_group, item.get_local_id, item.get_group_range) for axis in range(3)]
    start = (item.get_group_linear_id() * 12 + item.get_local_linear_id()) * 16
    for index, each in enumerate(ids):
        xe.store_block(out + start + index, each)


def test_ids_in_three_dimensions(device):
    out = np.zeros((2, 3, 4, 3, 2, 2, 16), np.int32)
    xe.launch(whereabouts, out, groups=(2, 3, 4), threads=(3, 2, 2), device=device)
    np.testing.assert_array_equal(np.moveaxis(out[..., :6], -1, 0), np.indices(out.shape[:-1]))
    assert (out[..., 6:9] == (2, 3, 4)).all()


def test_only_groups(device):
    out = np.zeros((24, 12, 16), np.int32)
    xe.launch(whereabouts, out, groups=(2, 3, 4), threads=(3, 2, 2), only_groups=[5, (1, 2, 3)], device=device)
    assert np.flatnonzero(out.any(axis=(1, 2))).tolist() == [5, 23]
    assert out[23, 0, :3].tolist() == [1, 2, 3]
