"""Each kind of message, on global memory and on SLM."""

import operator

import numpy as np
import pytest

import xesim as xe

LANES = 16


def signed(combine):
    return lambda a, b: combine(a.view(f"i{a.itemsize}"), b.view(f"i{a.itemsize}")).view(a.dtype)


def unsigned(combine):
    return lambda a, b: combine(a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}")).view(a.dtype)


EXPECTED = 3
ATOMICS = {
    "iinc": lambda a, b: a + a.dtype.type(1),
    "idec": lambda a, b: a - a.dtype.type(1),
    "iadd": operator.add,
    "isub": operator.sub,
    "smin": signed(np.minimum),
    "smax": signed(np.maximum),
    "umin": unsigned(np.minimum),
    "umax": unsigned(np.maximum),
    "cmpxchg": lambda a, b: np.where(a == EXPECTED, b, a),
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmin": np.minimum,
    "fmax": np.maximum,
    "fcmpxchg": lambda a, b: np.where(a == EXPECTED, b, a),
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "load": lambda a, b: a,
    "store": lambda a, b: b,
}


@xe.kernel
def apply_atomic(item, memory, values, op, in_slm):
    target = xe.local_memory(LANES, memory.dtype) if in_slm else memory
    if in_slm:
        xe.store_block(target, xe.load_block(memory, LANES))
    value = None if op in ("iinc", "idec", "load") else xe.load_block(values, LANES)
    lanes = {"byte_offsets": xe.arange(LANES)[::-1] * memory.dtype.itemsize, "pred": xe.arange(LANES) > 0}
    xe.probe("found", xe.atomic(op, target, value, **lanes, expected=EXPECTED if "cmpxchg" in op else None)[1:])
    if in_slm:
        xe.store_block(memory, xe.load_block(target, LANES))


@pytest.mark.parametrize("in_slm", [False, True], ids=["global", "slm"])
@pytest.mark.parametrize("op", xe.AtomicOp)
def test_every_atomic(launch, op, in_slm):
    """Which types each GPU has an atomic for is beside the point here."""
    for dtype in (np.float16, np.float32, np.float64) if op.startswith("f") else (np.int16, np.uint32, np.int64):
        before, values = (np.arange(-8, 8).astype(dtype), np.random.default_rng(0).integers(-9, 9, LANES).astype(dtype))
        memory, expected = before.copy(), ATOMICS[op](before, values[::-1].copy())
        run = launch(apply_atomic, memory, values, op, in_slm, check="off")
        assert memory.tolist() == [*expected[:-1], before[-1]]
        assert run.probes["found"][0].value.tolist() == before[-2::-1].tolist()


def test_lanes_at_one_address_act_in_rising_order():
    counter = np.zeros(1, np.int32)
    found = xe.atomic("iadd", counter, xe.arange(8), byte_offsets=xe.zeros(8, xe.int32))
    assert (found.numpy().tolist(), counter[0]) == ([0, 0, 1, 3, 6, 10, 15, 21], 28)


@pytest.mark.parametrize(
    ("op", "dtype", "options", "error", "words"),
    [
        ("iadd", np.int8, {"value": 1}, xe.ConfigError, "2, 4 or 8 bytes"),
        ("iadd", np.float32, {"value": 1}, xe.ConfigError, "begin with f"),
        ("add", np.int32, {"value": 1}, xe.ConfigError, "use one of iinc"),
        ("iadd", np.int32, {}, TypeError, "needs value"),
        ("cmpxchg", np.int32, {"value": 1}, TypeError, "needs expected"),
    ],
)
def test_a_wrong_atomic_is_refused(op, dtype, options, error, words):
    with pytest.raises(error, match=words):
        xe.atomic(op, np.zeros(4, dtype), **options)


@pytest.mark.parametrize("vector", [1, 2, 4])
@pytest.mark.parametrize("dtype", [np.uint32, np.float64])
def test_gather_and_scatter_through_slm(launch, dtype, vector):
    order = np.random.default_rng(0).permutation(LANES).astype(np.int32)

    @xe.kernel
    def shuffle(item, source, target):
        slm, step = xe.local_memory(LANES * vector, source.dtype), vector * source.dtype.itemsize
        straight, shuffled = ({"byte_offsets": each * step, "vector": vector} for each in (xe.arange(LANES), order))
        xe.scatter(slm, xe.gather(source, **shuffled), **straight)
        xe.scatter(target, xe.gather(slm, **straight, pred=order % 3 > 0, other=99), **straight, pred=order > 0)

    source, target = np.arange(1, LANES * vector + 1).astype(dtype).reshape(LANES, -1), np.zeros((LANES, vector), dtype)
    launch(shuffle, source, target)
    assert (target == np.where(order[:, None] % 3, source[order], 99 * (order[:, None] > 0))).all()


@pytest.mark.parametrize(("x", "y"), [(0, 0), (-4, -3), (56, 10), (64, 0), (-(2**31), 2**31 - 1)])
def test_2d_messages_clip_at_the_surface(launch, x, y):
    @xe.kernel
    def move(item, source, target, x, y):
        load, store = (xe.TDesc(each, 128, 12, 160, x, y, 16, 8) for each in (source, target))
        xe.prefetch_2d(load)
        block = xe.load_2d(load)
        xe.probe("block", block.reshape(8, 16))
        xe.store_2d(store, block)

    source, target = np.arange(1, 1281, dtype=np.uint16).reshape(16, 80), np.zeros((16, 80), np.uint16)
    block, stored = np.zeros((8, 16)), np.zeros_like(target)
    for row, column in np.ndindex(8, 16):
        if 0 <= y + row < 12 and 0 <= x + column < 64:
            block[row, column] = stored[y + row, x + column] = source[y + row, x + column]
    run = launch(move, source, target, x, y)
    assert (run.probes["block"][0].value == block).all()
    assert (target == stored).all()


def test_slm_is_allocated_once_for_each_call_chain(launch):
    def scratch():
        return xe.local_memory(5, xe.int32)

    @xe.kernel
    def allocate(item, n):
        first, second = scratch(), scratch()
        for slm in (first, second):
            xe.store_block(slm, 1)
        for i in range(n):
            third = xe.local_memory((2, 16), xe.fp32, name="looped")
            xe.store_block(third + third.strides[0] * i, 1)

    messages = launch(allocate, 2, trace=True).messages
    assert [each.addr for each in messages] == [0, 64, 128, 192]
    assert messages[3].buffer == "looped"


def test_a_pointer_is_immutable_and_counts_elements():
    array = np.arange(8, dtype=np.int32)
    pointer = moved = xe.Pointer(array)
    moved += 6
    assert (pointer.numpy()[0], (moved - 1).numpy().tolist()) == (0, [5, 6, 7])
    (pointer.cast(xe.int16) + 2).write(np.array([9, 0], np.int16))
    assert array.tolist() == [0, 9, 2, 3, 4, 5, 6, 7]
    with pytest.raises(xe.TraceError, match="no shape after"):
        _ = moved.shape
    with pytest.raises(TypeError, match="fp32 cannot be stored through a pointer to int32"):
        xe.store_block(pointer, xe.zeros(4))
