"""The kernels of the self-test. Each sends several messages of one kind, and each message has its own output."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

import xesim as xe
from xesim.hardware.arch import DPAS_DEPTH_BYTES, DPAS_ROWS
from xesim.hardware.block2d import Block2d
from xesim.hardware.cache_hints import Action, CacheHints

SURFACE_ROWS, SURFACE_WIDTH_BYTES, SURFACE_PITCH_BYTES = 40, 128, 192
CORNERS = 3
"""Along each axis a block is tried across the near edge, inside, and across the far edge."""
SHIFTS_BYTES = (0, 8, 16, 36)
"""A 1D block is tried at each of these distances from a cache line, or the whole units in them."""
ROW_BYTES = 1024
"""Of the arrays that 1D blocks and lanes go through."""
LANES = 16
RING_THREADS = 8

_CHUNK_BYTES = 256


def _hints(action: Action, turn: int) -> dict[str, Any]:
    """The legal pairs in turn, but for the one that may throw data away."""
    legal = []
    for l1, l2 in itertools.product(xe.CacheHint, repeat=2):
        with contextlib.suppress(xe.ConfigError):
            legal += [CacheHints.of(action, l1, l2)] * (l1 is not xe.CacheHint.read_invalidate)
    return {"l1": legal[turn % len(legal)].l1, "l2": legal[turn % len(legal)].l2}


def _marked(data: xe.Vector, unit: xe.DType) -> xe.Vector:
    """Arithmetic makes the lanes hold it in this unit, and shows that it passed through them."""
    return data.view(unit) ^ 1


def _descriptor(item: xe.NdItem, surface: xe.Pointer, block: Block2d) -> xe.TDesc:
    size, span = block.elem_bytes, block.width * block.array_len
    step = max(8 // size, 1)
    # The hardware takes no negative x in a transposed load of qwords.
    left = 0 if block.transpose and size == 8 else -max(span // 2 // step, 1) * step
    right = SURFACE_WIDTH_BYTES // size - max(span // 2 // step, 1) * step
    x = xe.vector([left, step, right], xe.int32)[item.get_group(0)]
    y = xe.vector([-(block.height // 2), 3, SURFACE_ROWS - (block.height + 1) // 2], xe.int32)[item.get_group(1)]
    shape = block.width, block.height, block.array_len
    return xe.TDesc(surface, SURFACE_WIDTH_BYTES, SURFACE_ROWS, SURFACE_PITCH_BYTES, x, y, *shape)


@xe.kernel
def load_2d(item: xe.NdItem, surface: xe.Pointer, outputs: Any, blocks: xe.Const[Any], unit: xe.DType) -> None:
    for turn, (images, block) in enumerate(zip(outputs, blocks, strict=True)):
        tdesc = _descriptor(item, surface, block)
        if not (block.transpose or block.vnni):
            xe.prefetch_2d(tdesc, **_hints("prefetch", turn))
        image = _marked(xe.load_2d(tdesc, transpose=block.transpose, vnni=block.vnni, **_hints("load", turn)), unit)
        _store(images.cast(unit) + item.get_group_linear_id() * image.size, image)


@xe.kernel
def store_2d(item: xe.NdItem, source: xe.Pointer, outputs: Any, blocks: xe.Const[Any], unit: xe.DType) -> None:
    for turn, (surfaces, block) in enumerate(zip(outputs, blocks, strict=True)):
        image = _loaded(source, block.register_elems)
        own = surfaces + item.get_group_linear_id() * surfaces.strides[0]
        xe.store_2d(_descriptor(item, own, block), _marked(image, unit).view(source.dtype), **_hints("store", turn))


def _chunk(count: int, dtype: xe.DType) -> int:
    """The longest legal 1D block that divides so many elements."""
    return min(count & -count, _CHUNK_BYTES // dtype.itemsize)


def _loaded(pointer: xe.Pointer, count: int) -> xe.Vector:
    chunk = _chunk(count, pointer.dtype)
    return xe.concatenate([xe.load_block(pointer + start, chunk) for start in range(0, count, chunk)])


def _store(pointer: xe.Pointer, data: xe.Vector) -> None:
    chunk = _chunk(data.size, data.dtype)
    for start in range(0, data.size, chunk):
        xe.store_block(pointer + start, data[start : start + chunk])


def _gathered(pointer: xe.Pointer, count: int) -> xe.Vector:
    lanes = min(count & -count, 2 * LANES)
    offsets = xe.arange(lanes) * pointer.dtype.itemsize
    return xe.concatenate([xe.gather(pointer + start, byte_offsets=offsets) for start in range(0, count, lanes)])


def _scatter(pointer: xe.Pointer, data: xe.Vector) -> None:
    lanes = min(data.size & -data.size, 2 * LANES)
    for start in range(0, data.size, lanes):
        xe.scatter(pointer + start, data[start : start + lanes], byte_offsets=xe.arange(lanes) * data.dtype.itemsize)


@xe.kernel
def block_1d(item: xe.NdItem, source: xe.Pointer, outputs: Any, counts: xe.Const[Any], is_local: bool) -> None:
    """A block load goes out by lanes, and a gather by a block store, so that no fault can undo another."""
    dtype, row = source.dtype, ROW_BYTES // source.dtype.itemsize
    shift_bytes = xe.vector(SHIFTS_BYTES, xe.int32)[item.get_group(0)]
    slm = xe.local_memory(row, dtype) if is_local else None
    for turn, (out, count) in enumerate(zip(outputs, counts, strict=True)):
        goes_in_qwords = count * dtype.itemsize > _CHUNK_BYTES
        shift = (shift_bytes & -8 if goes_in_qwords else shift_bytes) // dtype.itemsize
        local = None if slm is None else slm + shift
        loaded, stored = (out + (2 * item.get_group(0) + half) * row + shift for half in (0, 1))
        data = _marked(_gathered(source + shift, count), dtype)
        if local is None:
            xe.prefetch_block(source + shift, count, **_hints("prefetch", turn))
            _scatter(loaded, xe.load_block(source + shift, count, **_hints("load", turn)))
            xe.store_block(stored, data, **_hints("store", turn))
        else:
            _scatter(local, data)
            _scatter(loaded, xe.load_block(local, count))
            xe.store_block(local, data + 1)
            _scatter(stored, _gathered(local, count))


@xe.kernel
def by_lanes(item: xe.NdItem, source: xe.Pointer, outputs: Any, shapes: xe.Const[Any], is_local: bool) -> None:
    """The lanes go backwards, and some are off."""
    size = source.dtype.itemsize
    local = xe.local_memory(ROW_BYTES // size, source.dtype) if is_local else None
    for out, (lanes, vector) in zip(outputs, shapes, strict=True):
        forward, enabled = xe.arange(lanes) * (vector * size), xe.arange(lanes) % 5 != 3
        data = xe.gather(source, byte_offsets=forward[::-1], vector=vector, pred=enabled, other=7)
        if local is not None:
            xe.scatter(local, data, byte_offsets=forward, vector=vector)
            data = xe.gather(local, byte_offsets=forward[::-1], vector=vector)
        xe.scatter(out, data, byte_offsets=forward, vector=vector, pred=enabled)


@xe.kernel
def atomics(item: xe.NdItem, values: xe.Pointer, outputs: Any, ops: xe.Const[Any], is_local: bool) -> None:
    """An output has the cells, and then what the lanes found in them."""
    value, offsets = xe.load_block(values, LANES), xe.arange(LANES)[::-1] * values.dtype.itemsize
    local = xe.local_memory(LANES, values.dtype) if is_local else None
    for out, op in zip(outputs, ops, strict=True):
        given: dict[str, Any] = {} if op in ("iinc", "idec", "load") else {"value": value}
        given |= {"expected": value[::-1]} if op.endswith("cmpxchg") else {}
        if local is not None:
            xe.store_block(local, xe.load_block(out, LANES))
        xe.store_block(out + LANES, xe.atomic(op, out if local is None else local, byte_offsets=offsets, **given))
        if local is not None:
            xe.store_block(out, xe.load_block(local, LANES))


@xe.kernel
def dpas(item: xe.NdItem, a: xe.Pointer, b: xe.Pointer, outputs: Any, columns: xe.Const[int]) -> None:
    """Output `i` is a product of `i + 1` rows, added to what it held. fp32 stands for tf32."""
    depth = DPAS_DEPTH_BYTES // a.dtype.itemsize
    left, right = _loaded(a, DPAS_ROWS * depth), _loaded(b, depth * columns)
    if a.dtype is xe.fp32:
        left, right = left.view(xe.tf32), right.view(xe.tf32)
    for rows, out in enumerate(outputs, 1):
        _store(out, xe.dpas(_loaded(out, rows * columns), a=left[: rows * depth], b=right))


@xe.kernel
def barriers(item: xe.NdItem, source: xe.Pointer, outputs: Any, is_named: bool) -> None:
    """The threads pass their rows round a ring."""
    me, threads = item.get_local_id(0), item.get_local_range(0)
    ring, data = xe.local_memory((RING_THREADS, LANES), source.dtype), xe.load_block(source + me * LANES, LANES)
    named = xe.NamedBarrier(1, threads, threads) if is_named else None
    meet = xe.barrier if named is None else named.arrive_wait
    for _ in xe.range(3):
        xe.store_block(ring + me * LANES, data + 1)
        xe.fence("local")
        meet()
        data = xe.load_block(ring + (me + 1) % threads * LANES, LANES)
        xe.fence("local")
        meet()
    xe.store_block(outputs[0] + me * LANES, data)
