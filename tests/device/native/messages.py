"""Kernels that send 2D messages of any shapes, for values that the lanes hold in any unit."""

import numpy as np

import xesim as xe
from xesim.hardware.dtypes import UNSIGNED

ROWS, WIDTH_BYTES, PITCH_BYTES = 36, 96, 128
CORNERS = ((-8, -1), (8, 2), (88, 33))
"""In bytes and rows: across two edges, inside, and across the other two."""
OPTIONS = {"groups": len(CORNERS), "allow": ["scatter-lane-count"]}


def descriptor(item, surface, block):
    x, y = (xe.vector(each, xe.int32)[item.get_group(0)] for each in zip(*CORNERS, strict=True))
    base, shape = surface.cast(UNSIGNED[block.elem_bytes]), (block.width, block.height, block.array_len)
    return xe.TDesc(base, WIDTH_BYTES, ROWS, PITCH_BYTES, x // block.elem_bytes, y, *shape)


@xe.kernel
def load_all(item, surface, outputs, messages: xe.Const[tuple], size: xe.Const[int] = None):
    """A scatter takes each image out, which fixes its unit and uses no builtin."""
    for out, (block, unit) in zip(outputs, messages, strict=True):
        image = xe.load_2d(descriptor(item, surface, block), transpose=block.transpose, vnni=block.vnni, size=size)
        image, own = image.view(UNSIGNED[unit]), (out + item.get_group(0) * out.strides[0]).cast(UNSIGNED[unit])
        xe.scatter(own, image, byte_offsets=xe.arange(image.size) * unit)


@xe.kernel
def store_all(item, source, outputs, messages: xe.Const[tuple]):
    for out, (block, unit) in zip(outputs, messages, strict=True):
        offsets = xe.arange(block.register_elems * block.elem_bytes // unit) * unit
        image = xe.gather(source.cast(UNSIGNED[unit]), byte_offsets=offsets).view(UNSIGNED[block.elem_bytes])
        xe.store_2d(descriptor(item, out + item.get_group(0) * out.strides[0], block), image)


@xe.kernel
def prefetch_all(item, surface, outputs, messages: xe.Const[tuple]):
    for out, (block, _) in zip(outputs, messages, strict=True):
        xe.prefetch_2d(descriptor(item, out + item.get_group(0) * out.strides[0], block))


def arguments(action, messages):
    """The kernel and its arguments. `messages` has a block and a unit for each."""
    source = np.random.default_rng(0).integers(1, 256, (ROWS, PITCH_BYTES), np.uint8)
    shapes = [(block.register_elems * block.elem_bytes,) if action == "load" else source.shape for block, _ in messages]
    outputs = tuple(np.ones((len(CORNERS), *shape), np.uint8) for shape in shapes)
    return {"load": load_all, "store": store_all, "prefetch": prefetch_all}[action], source, outputs, tuple(messages)
