"""Barriers, spin-waits, schedules and workers."""

import numpy as np
import pytest

import xesim as xe

SCHEDULES = [None, 0, 1, 2]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_barrier_orders_slm_within_each_group(launch, schedule):
    @xe.kernel
    def rotate(item, out, rounds):
        me, threads = item.get_local_id(0), item.get_local_range(0)
        slm, value = xe.local_memory(8, xe.int32), item.get_group(0) * 100 + me
        for _ in range(rounds):
            xe.store_block(slm + me, value)
            xe.barrier()
            value = xe.load_block(slm + (me + 1) % threads, 1)[0]
            xe.barrier()
        xe.store_block(out + item.get_group(0) * threads + me, value)

    out = np.zeros((2, 5), np.int32)
    launch(rotate, out, 3, groups=2, threads=5, schedule=schedule)
    assert out.tolist() == [[3, 4, 0, 1, 2], [103, 104, 100, 101, 102]]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_named_barriers_in_all_three_roles(launch, schedule):
    @xe.kernel
    def pipeline(item, out, rounds):
        """In each team of three, the last thread produces and the other two consume."""
        team, place = divmod(item.get_local_id(0), 3)
        slot = xe.local_memory(2, xe.int32) + team
        full = xe.NamedBarrier(2 * team, 1, 2, "producer" if place == 2 else xe.BarrierRole.consumer)
        free, total = xe.NamedBarrier(2 * team + 1, 3, 3), 0
        for turn in range(rounds):
            if place == 2:
                xe.store_block(slot, team * 10 + turn)
                xe.fence("shared_local")
                full.arrive()
            else:
                full.arrive_wait()
                total += xe.load_block(slot, 1)[0]
                xe.fence("shared_local")
            free.arrive_wait()
        xe.store_block(out + item.get_local_id(0), total)

    out = np.zeros(6, np.int32)
    launch(pipeline, out, 4, threads=6, schedule=schedule)
    assert out.tolist() == [6, 6, 0, 46, 46, 0]


@pytest.mark.parametrize("options", [{}, {"schedule": 0}, {"schedule": 0, "debug": True}])
@pytest.mark.parametrize(("groups", "threads"), [(1, 4), (4, 1), (3, 2)])
def test_a_spin_wait_ends_even_if_the_last_thread_must_go_first(groups, threads, options):
    @xe.kernel
    def take_turns(item, turn, order):
        me = item.get_group(0) * threads + item.get_local_id(0)
        while xe.atomic("load", turn)[0] != me:
            pass
        xe.store_block(order + me, xe.atomic("idec", turn))

    turn, order = np.array([groups * threads - 1], np.int32), np.full(groups * threads, -1, np.int32)
    xe.launch(take_turns, turn, order, groups=groups, threads=threads, **options)
    assert (turn[0], order.tolist()) == (-1, list(range(groups * threads)))


def test_a_spin_wait_on_plain_loads_ends_too():
    @xe.kernel
    def wait_for_the_last(item, flag):
        if item.get_group(0) == 1 and item.get_local_id(0) == 1:
            xe.store_block(flag, 1)
        while xe.load_block(flag, 1)[0] == 0:
            pass
        xe.probe("through", 1)

    run = xe.launch(wait_for_the_last, np.zeros(1, np.int32), groups=2, threads=2, check="off", workers=1)
    assert len(run.probes["through"]) == 4


@xe.kernel
def take_tickets(item, counter, tickets):
    xe.store_block(tickets + item.get_group(0) * 4 + item.get_local_id(0), xe.atomic("iinc", counter))


def test_a_seed_picks_one_of_many_interleavings(launch):
    def order(seed):
        tickets = np.zeros(12, np.int32)
        launch(take_tickets, np.zeros(1, np.int32), tickets, groups=3, threads=4, schedule=seed)
        return tuple(tickets)

    orders = [order(seed) for seed in range(5)]
    assert all(sorted(each) == list(range(12)) for each in orders)
    assert len(set(orders)) == 5
    assert order(3) == orders[3]


@pytest.mark.parametrize("atomically", [False, True])
def test_any_number_of_workers_gives_the_same_bits_and_findings(atomically):
    @xe.kernel
    def churn(item, out, total):
        me = item.get_group(0) * 2 + item.get_local_id(0)
        v = xe.arange(16, xe.fp32) + me
        for i in xe.range(500):
            v = xe.sqrt(v * 3 + i)
        xe.barrier()
        xe.store_block(out + me * 16, v + 1 // (me % 100 - 57))
        if atomically:
            xe.atomic("fadd", total, v.sum())

    def outcome(workers):
        out, total = np.zeros((600, 16), np.float32), np.zeros(1, np.float32)
        run = xe.launch(churn, out, total, groups=300, threads=2, workers=workers, check="report")
        return out.tobytes(), total.tobytes(), run.findings, len(run.messages)

    alone = outcome(1)
    assert [(each.rule, each.count, each.group) for each in alone[2]] == [("division-by-zero", 6, 28)]
    assert outcome(2) == outcome(5) == alone


def skips_a_barrier(item):
    xe.barrier() if item.get_local_id(0) else None


def too_few_arrive(item):
    xe.NamedBarrier(0, 3, 3).arrive_wait()


@pytest.mark.parametrize(
    ("body", "rule"), [(skips_a_barrier, "barrier-divergence"), (too_few_arrive, "nbarrier-deadlock")]
)
def test_a_deadlock_is_reported_and_never_hangs(launch, body, rule):
    with pytest.raises(xe.KernelError, match=rule):
        launch(xe.kernel(body), groups=3, threads=2)
    with pytest.warns(RuntimeWarning, match="abandoned"):
        launch(xe.kernel(body), groups=3, threads=2, check="off")


def test_a_deadlock_in_immediate_mode_leaves_it_usable():
    with xe.immediate():
        with pytest.warns(xe.FindingWarning, match="nbarrier-"):
            too_few_arrive(None)
        assert xe.arange(4).sum().numpy() == 6
