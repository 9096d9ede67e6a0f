"""Prefetch payloads and cache hints. Expected messages are worked out from XeTLA v0.3.7's payload_xe.hpp."""

import numpy as np
import pytest

import xesim as xe

MATRIX = np.zeros((128, 1024), np.float16)


def prefetched(matrix, size, *coop, **start):
    payload = xe.PrefetchPayload(xe.MemDesc(matrix, **start), xe.TileDesc(*size, 2, 1), *coop)
    return xe.tile_prefetch(payload).messages


@pytest.mark.parametrize(
    ("size", "coop", "blocks"),
    [
        ((16, 8), (), [(0, 0, 16, 8)]),
        ((64, 40), (), [(0, 0, 32, 32), (32, 0, 32, 32), (0, 32, 32, 8), (32, 32, 32, 8)]),
        ((48, 8), (), [(0, 0, 32, 8), (32, 0, 32, 8)]),
        ((128, 32), (2, 1), [(64, 0, 32, 32), (96, 0, 32, 32)]),
        ((64, 32), (8, 5), [(32, 16, 32, 8)]),
        ((96, 10), (4, 3), [(0, 9, 32, 3), (32, 9, 32, 3), (64, 9, 32, 3)]),
    ],
)
def test_threads_share_a_tile_across_first_and_then_down(size, coop, blocks):
    for matrix, start, order in ((MATRIX, {"x": 8, "y": 2}, 1), (MATRIX.T, {"x": 2, "y": 8}, -1)):
        messages = prefetched(matrix, size[::order], *coop, **start)
        assert [(each.x - 8, each.y - 2, each.w, each.h) for each in messages] == blocks
        assert {(each.kind, each.elem_bytes) for each in messages} == {("block2d_prefetch", 2)}


@pytest.mark.parametrize(
    ("width", "coop", "runs"),
    [
        (8, (), [(0, 8)]),
        (420, (), [(0, 64), (512, 32), (768, 8), (832, 8)]),
        (64, (2, 1), [(0, 16)]),
        (128, (2, 1), [(512, 32)]),
    ],
)
def test_one_row_goes_in_whole_cache_lines_of_qwords(width, coop, runs):
    messages = prefetched(MATRIX, (width, 1), *coop, x=32, y=1)
    assert [(each.addr - 2048 - 64, each.count) for each in messages] == runs
    assert {each.elem_bytes for each in messages} == {8}


def test_slm_has_nothing_to_prefetch():
    with xe.immediate():
        assert prefetched(xe.local_memory((8, 16), xe.fp32), (16, 8)) == []


def test_a_prefetch_payload_moves_in_a_run_time_loop(launch):
    @xe.kernel
    def run_ahead(item, matrix, steps):
        payload = xe.PrefetchPayload(xe.MemDesc(matrix), xe.TileDesc(32, 16, 16, 16), 2, item.get_local_id(0))
        for _ in range(steps):
            xe.tile_prefetch(payload)
            payload.update_tdesc(32)

    messages = launch(run_ahead, MATRIX, 2, threads=2, trace=True).messages
    assert [(each.thread, each.x, each.y) for each in messages] == [(0, 0, 0), (0, 32, 0), (1, 0, 8), (1, 32, 8)]


def hints_of(action, msg_type, **hints):
    desc, surface = xe.TileDesc(16, 1, 16, 1), xe.MemDesc(np.zeros((8, 64), np.float32), alignment=1)
    if action == "prefetch":
        access = xe.tile_prefetch(xe.PrefetchPayload(surface, desc), **hints)
    else:
        access = getattr(xe, f"tile_{action}")(
            xe.Tile(xe.fp32, desc, 0), xe.MemPayload(surface, desc, msg_type), **hints
        )
    return {(each.l1, each.l2) for each in access.messages}


@pytest.mark.parametrize("msg_type", ["block_2d", "block_1d", "unaligned_2d"])
def test_hints_default_as_in_xetla_and_reach_every_message(msg_type):
    assert hints_of("load", msg_type) == hints_of("prefetch", None) == {("cached", "cached")}
    assert hints_of("store", msg_type) == {("write_back", "write_back")}
    assert hints_of("store", "atomic_add") == {("uncached", "write_back")}
    assert hints_of("load", msg_type, l1="streaming") == {("streaming", "cached")}
    assert hints_of("store", msg_type, l1=xe.CacheHint.uncached, l2="uncached") == {("uncached", "uncached")}


@pytest.mark.parametrize(
    ("action", "msg_type", "hints"),
    [
        ("load", "block_2d", {"l1": "write_back"}),
        ("store", "block_1d", {"l2": "uncached"}),
        ("store", "atomic_add", {"l1": "write_back"}),
        ("prefetch", None, {"l1": "read_invalidate"}),
        ("load", "block_2d", {"l1": "fast"}),
    ],
)
def test_a_pair_of_hints_that_no_message_has_is_refused(action, msg_type, hints):
    with pytest.raises(xe.ConfigError, match="use one of"):
        hints_of(action, msg_type, **hints)
