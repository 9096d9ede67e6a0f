"""Seeded random programs: of nested control flow, and of moves and arithmetic between vectors of every type."""

import random

import numpy as np

import xesim as xe
from tests.sources import execute
from tests.tracing.random_kernels import random_kernel
from tests.tracing.test_random_kernels import TABLE

KEEP = '''
def keep(log, name, value):
    """Folds a value into the thread's eight words, since a device has no probes."""
    words = xe.full(2, value, xe.int32) if isinstance(value, int | xe.Scalar) else getattr(value, "reg", value).copy()
    digest = (words.view(xe.int32) * (2 * xe.arange(words.size) + 1)).sum()
    xe.store_block(log, xe.load_block(log, 4) * 31 + digest)
'''


def test_control_flow(seed, exact, tmp_path):
    generator = random.Random(seed)
    text = random_kernel(generator)
    while "u = v\n" in text or "s = s if" in text:  # the tracer may refuse these
        text = random_kernel(generator)
    text = text.replace("out, a, b):", "out, log, a, b):").replace(
        "xe.probe(", "keep(log + 16 * item.get_local_id(0), "
    )
    kernel = execute(tmp_path, text + KEEP)["kernel"]
    for _ in range(4):
        a, b = generator.randint(-9, 9), generator.randint(-(2**31), 2**31 - 1)
        exact(kernel, TABLE, np.zeros(32, np.int32), np.zeros(32, np.int32), a, b, threads=2, check="report")


TYPES = (xe.int8, xe.uint8, xe.int16, xe.uint16, xe.int32, xe.uint32, xe.int64, xe.uint64, xe.fp16, xe.bf16, xe.fp32)
INTEGERS = [each for each in TYPES if not each.is_float]
STEPS, POOL_BYTES = 6, 512


def some_view(choose, vector, offset):
    """Of a vector: a slice, a slice at a run-time offset, a shuffle or a transposition."""
    size = choose.randint(1, min(vector.size, 70))
    stride = choose.randint(1, min((vector.size - 1) // max(size - 1, 1), 5) or 1)
    room = vector.size - (size - 1) * stride
    kind = choose.choice(["slice", "shifted", "shifted", "reversed", "transposed"])
    if kind == "transposed" and vector.size % 4 == 0:
        return vector.reshape(4, -1).T
    view = vector.select(size, stride=stride, offset=offset % room if kind == "shifted" else choose.randrange(room))
    return view[::-1] if kind == "reversed" else view


@xe.kernel
def moving_kernel(item, source, target, offset, seed: xe.Const[int]):
    choose = random.Random(seed)
    pools = [xe.load_block(source + POOL_BYTES // 2 * half, POOL_BYTES // 2) for half in range(2)]
    for _ in range(STEPS):
        offset = offset * 5 + item.get_local_id(0) & 0xFFFF
        # Floats are made from integers and become integers, since the bits of a NaN are the device's to choose.
        value = some_view(choose, choose.choice(pools).view(choose.choice(INTEGERS)), offset).copy()
        value = value.reshape(value.size).astype(choose.choice(TYPES))
        step = choose.choice(["keep", "square", "where", "reduce", "gather"])
        if step == "square":
            value = value * value[::-1] + value[0]
        elif step == "where":
            value = xe.where(value > value[value.size // 2], value, value[::-1])
        elif step == "reduce" and value.size % 2 == 0:
            value = value.reshape(2, -1).reduce(choose.choice(["sum", "max"]), choose.randrange(2))
        elif step == "gather":
            value = value[[choose.randrange(value.size) for _ in range(choose.randint(2, 40))]]
        pool = choose.choice(pools).view(choose.choice(INTEGERS))
        place = some_view(choose, pool, offset >> 3)
        repeated = xe.concatenate([value.astype(pool.dtype)] * -(-place.size // value.size))
        place[:] = repeated.select(place.size).reshape(*place.shape) ^ place
    for half, pool in enumerate(pools):
        xe.store_block(target + POOL_BYTES * item.get_local_id(0) + POOL_BYTES // 2 * half, pool)


def test_moves_and_arithmetic(seed, exact):
    source = np.random.default_rng(seed).integers(0, 256, POOL_BYTES, np.uint8)
    exact(moving_kernel, source, np.zeros((8, POOL_BYTES), np.uint8), seed, seed, threads=8)
