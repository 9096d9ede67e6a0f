"""What a sweep makes of its points, and of what its function does at each."""

import functools
import itertools
import time

import numpy as np
import pytest

import xesim as xe
from tests.sweep.samples import double, doubling, launch_double, messages, statuses


def test_legality_correctness_and_cost(sweep):
    table = sweep(doubling, arch=["pvc", "dg2"], n=[64, 80], width=[16, 32, 64])
    assert [tuple(row.point.values()) for row in table] == list(
        itertools.product(["pvc", "dg2"], [64, 80], [16, 32, 64])
    )
    assert statuses(table) == ["ok", "ok", "illegal", "ok", "wrong", "illegal"] + ["illegal"] * 6
    good, too_wide, wrong, on_dg2 = table[1], table[2], table[4], table[6]
    assert (good.legal, good.correct, good.largest_error, good.note) == (True, True, 0, "")
    assert (good.cost.messages.total(), good.cost.bytes_requested) == (messages(64, 32), 2 * 16 * 64 * 2)
    assert (too_wide.legal, too_wide.correct, too_wide.cost) == (False, None, None)
    assert "block_size_x at most 32" in too_wide.note
    assert (wrong.legal, wrong.correct) == (True, False)
    assert wrong.largest_error == np.abs(launch_double(80)[0][:, 64:]).max()
    assert "[0:16, 64:80]" in wrong.note
    assert (on_dg2.legal, on_dg2.correct) == (False, None)
    assert {each.rule for each in on_dg2.findings} == {"block2d-available"}
    assert not doubling(**wrong.point)


def test_the_function_chooses_how_it_is_checked(sweep):
    reported, unchecked = sweep(doubling, arch=["dg2"], check=["report", "off"])
    assert (reported.status, reported.legal, reported.correct) == ("illegal", False, True)
    assert (unchecked.status, unchecked.legal, unchecked.correct, unchecked.cost) == ("ok", None, True, None)


def test_all_launches_of_a_host_function_count(sweep):
    a, b = np.ones((16, 64), np.float16), np.ones((64, 32), np.float16)
    host = functools.partial(xe.kernels.gemm, a, b, np.zeros((16, 32), np.float32))
    (row,) = sweep(host, split_k=[2])
    assert (row.status, row.legal, row.correct) == ("ok", True, None)
    assert row.cost.dpas == (16 // 8) * (32 // 16) * (64 // 16)
    assert row.cost.messages.total() > len(host(split_k=2).messages)  # another launch zeroes the result


@pytest.mark.parametrize(
    ("judge", "expected"),
    [
        (np.array_equal, ["ok", "wrong"]),
        (lambda a, b: (a == b).all(), ["ok", "wrong"]),
        (np.testing.assert_array_equal, ["ok", "wrong"]),
        (lambda a, b: {"correct": xe.compare(a, b)}, ["ok", "wrong"]),
        (lambda a, b: None, ["ok", "ok"]),
        (lambda a, b: a == b, ["failed", "failed"]),
        (lambda a, b: {"messages": 1}, ["failed", "failed"]),
        (lambda a, b: {"n": 1}, ["failed", "failed"]),
        (lambda a, b: {"result": b}, ["failed", "failed"]),
    ],
)
def test_verdicts(sweep, judge, expected):
    assert statuses(sweep(lambda n: judge(*launch_double(n, 32)), n=[64, 80])) == expected


def test_a_failing_point_loses_no_other(sweep):
    table = sweep(doubling, fate=["raise", None, "exit", "spin", None], timeout=0.2)
    assert statuses(table) == ["failed", "ok", "failed", "failed", "ok"]
    assert [row.note for row in table if row.note] == [
        "LookupError: no such tiling",
        "SystemExit: 3",
        "TimeoutError: endless was still running after timeout=0.2 s",
    ]
    assert "in doubling" in repr(table[0])
    assert "trial.py" not in repr(table[0])


def test_a_point_cannot_pass_for_what_it_did_not_run(sweep):
    on_pvc, on_dg2 = sweep(lambda arch: doubling(), arch=["pvc", "dg2"])
    assert (on_pvc.status, on_dg2.status, on_dg2.legal) == ("ok", "failed", None)
    assert "pass arch=" in on_dg2.note
    assert "launched no kernel" in sweep(lambda n: True, n=[1])[0].note


def test_listed_points_combine_with_axes(sweep):
    table = sweep(doubling, ({"n": n, "width": n // 4} for n in (64, 128)), arch={"old": "pvc", "new": "bmg"})
    assert [(each["n"], each["width"], each["arch"]) for each in table.as_dicts()] == [
        (64, 16, "old"),
        (64, 16, "new"),
        (128, 32, "old"),
        (128, 32, "new"),
    ]
    assert table[1].point == {"n": 64, "width": 16, "arch": "bmg"}
    assert len(sweep(doubling, [])) == 0


def never(n=0, status=0):
    raise KeyboardInterrupt("no point should have run")


@pytest.mark.parametrize(
    ("args", "options", "words"),
    [
        ((double,), {"n": [1]}, "launches a kernel on them"),
        ((never,), {}, "needs an axis"),
        ((never,), {"n": 64}, r"write n=\[64\]"),
        ((never,), {"n": "pvc"}, r"write n=\['pvc'\]"),
        ((never,), {"n": []}, "n has no values"),
        ((never,), {"m": [1]}, "never cannot take a point of m"),
        ((never, [{"n": 1}, {"m": 1}]), {}, "never cannot take a point of m"),
        ((never,), {"status": [1]}, "another name"),
        ((never, {"n": [1]}), {}, "list of dicts"),
        ((never, [{"n": 1}]), {"n": [1]}, "both an axis"),
        ((never,), {"n": itertools.count()}, "at most 100,000 points"),
        ((doubling,), {"n": range(1000), "width": range(1000)}, "at most 100,000 points"),
        ((never,), {"n": [1], "executor": 4}, "must be a concurrent.futures.Executor"),
        ((never,), {"n": [1], "timeout": 0}, "positive number"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(sweep, args, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        sweep(*args, **options)


def test_the_progress_bar(capsys):
    def watching(n):
        shown, deadline = "", time.monotonic() + 30
        while n is None and time.monotonic() < deadline and not ("2/3" in shown and "ok=1, wrong=1" in shown):
            shown += capsys.readouterr().err
            time.sleep(0.05)
        return doubling(n=n or 64, width=32) and time.monotonic() < deadline

    assert statuses(xe.sweep(watching, n=[64, 80, None])) == ["ok", "wrong", "ok"]
    capsys.readouterr()
    xe.sweep(doubling, n=[64, 80], progress=False)
    assert capsys.readouterr() == ("", "")
