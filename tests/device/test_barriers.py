"""Work-group barriers, named barriers and spin-waits, against what numpy says they must give."""

import numpy as np
import pytest

import xesim as xe


@xe.kernel
def rotate(item, out, turns, words: xe.Const[int]):
    me, threads = item.get_local_id(0), item.get_local_range(0)
    slm, value = xe.local_memory(words, xe.int32), xe.arange(16) + 16 * me
    ring = slm + (words - 16 * threads)
    for _ in range(turns):
        xe.store_block(ring + 16 * me, value)
        xe.barrier()
        if me % 3 == 0:
            value = xe.load_block(ring + 16 * ((me + 1) % threads), 16)
        elif me % 3 == 1:
            value = xe.load_block(ring + 16 * ((me + 1) % threads), 16) + 1000
        else:
            value = xe.load_block(ring + 16 * ((me + 1) % threads), 16) * 2
        xe.barrier()
    xe.store_block(out + 16 * me, value)


@pytest.mark.parametrize(("threads", "slm_bytes"), [(5, 1 << 10), (32, 64 << 10), (64, 128 << 10)])
def test_barriers_in_a_loop_with_branches_on_the_thread(threads, slm_bytes, device):
    out, expected = np.zeros((threads, 16), np.int32), np.arange(threads * 16).reshape(-1, 16)
    xe.launch(rotate, out, 4, slm_bytes // 4, threads=threads, device=device)
    kind = np.arange(threads)[:, None] % 3
    for _ in range(4):
        expected = np.roll(expected, -1, axis=0) * np.where(kind == 2, 2, 1) + 1000 * (kind == 1)
    np.testing.assert_array_equal(out, expected)


@xe.kernel
def two_sites(item, out):
    slm = xe.local_memory(16, xe.int32)
    if item.get_local_id(0) == 1:
        xe.store_block(slm, xe.arange(16))
        xe.barrier()
    else:
        xe.barrier()
        xe.store_block(out + 8 * item.get_local_id(0), xe.load_block(slm, 16))


def test_threads_meet_though_they_come_by_different_lines(device):
    out = np.zeros((2, 16), np.int32)
    xe.launch(two_sites, out, threads=3, device=device, check="off")
    assert (out == np.arange(16)).all()


@xe.kernel
def pipeline(item, data, out, steps):
    """Pairs of threads, each with its own two barriers and its own number of steps. The odd one produces."""
    me, slm = item.get_local_id(0), xe.local_memory((4, 16), xe.int32)
    pair, produces = me // 2, me % 2 == 1
    full = xe.NamedBarrier(2 * pair, 1, 1, 2 - me % 2)
    free = xe.NamedBarrier(2 * pair + 1, 1, 1, 1 + me % 2)
    total = xe.zeros(16, xe.int32)
    for step in range(steps + pair):
        if produces:
            if step > 0:
                free.arrive_wait()
            xe.store_block(slm + 16 * pair, xe.load_block(data + 16 * step, 16) + item.get_group(0))
            xe.fence("local")
            full.arrive()
        else:
            full.arrive_wait()
            total = total * 3 + xe.load_block(slm + 16 * pair, 16)
            if step + 1 < steps + pair:
                xe.fence("local")
                free.arrive()
    if not produces:
        xe.store_block(out + 16 * (4 * item.get_group(0) + pair), total)


def test_producers_and_consumers(device):
    data, out = np.random.default_rng(0).integers(0, 99, (8, 16), np.int32), np.zeros((3, 4, 16), np.int32)
    xe.launch(pipeline, data, out, 5, groups=3, threads=8, device=device)
    for group, pair in np.ndindex(3, 4):
        assert (out[group, pair] == 3 ** np.arange(5 + pair)[::-1] @ (data[: 5 + pair] + group)).all()


@xe.kernel
def take_turns(item, turn, order):
    """The last thread goes first, so that a device which runs them one after another must switch."""
    place = item.get_local_range(0) - 1 - item.get_local_id(0)
    while xe.atomic("load", turn)[0] != place:
        pass
    xe.store_block(order + xe.atomic("iinc", turn)[0], item.get_local_id(0))


def test_a_spin_wait_within_a_work_group_ends(device):
    order = np.zeros(6, np.int32)
    xe.launch(take_turns, np.zeros(1, np.int32), order, threads=6, device=device)
    assert order.tolist() == [5, 4, 3, 2, 1, 0]


@xe.kernel
def one_short(item):
    xe.NamedBarrier(0, 3, 3).arrive_wait()


def test_an_unchecked_deadlock_is_an_error_and_no_hang(device):
    with pytest.raises(xe.DeviceError, match="waited at a barrier for ever"):
        xe.launch(one_short, threads=2, device=device, check="off")
