"""The options of `launch`."""

import itertools

import numpy as np
import pytest

import xesim as xe


@xe.kernel
def mark(item, out):
    xe.store_block(out + item.get_group_linear_id(), 1)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"groups": 0}, ValueError, "groups must be at least 1"),
        ({"groups": (2, 0)}, ValueError, "groups must be at least 1"),
        ({"groups": ()}, ValueError, "groups takes an int or up to three"),
        ({"groups": (1, 1, 1, 1)}, ValueError, "groups takes an int or up to three"),
        ({"groups": 2.0}, TypeError, "groups takes integers"),
        ({"groups": 2**31}, ValueError, "groups=2147483648 is more than"),
        ({"groups": (2**16, 2**16)}, ValueError, "groups=.* is more than"),
        ({"threads": -1}, ValueError, "threads must be at least 1"),
        ({"threads": True}, TypeError, "threads takes integers"),
        ({"threads": 65}, ValueError, "threads=65 is more than the 64"),
        ({"threads": (16, 16), "arch": "dg2"}, ValueError, "threads=.* is more than the 128"),
        ({"arch": "a100"}, ValueError, "arch must be one of"),
        ({"check": True}, ValueError, "check must be one of"),
        ({"allow": ["global-out-of-bound"]}, ValueError, "global-out-of-bound"),
        ({"allow": None}, TypeError, "allow and mend take"),
        ({"mend": ["division-by-zero"]}, ValueError, "mend cannot repair"),
        ({"groups": 4, "only_groups": [4]}, ValueError, "only_groups names group 4"),
        ({"groups": (2, 2), "only_groups": [(0, 2)]}, ValueError, "only_groups names group"),
        ({"only_groups": []}, ValueError, "only_groups names no work-group"),
        ({"only_groups": range(10**12)}, ValueError, "only_groups names group 1"),
        ({"schedule": -1}, ValueError, "schedule must be at least 0"),
        ({"schedule": 2**64}, ValueError, "schedule must be at most"),
        ({"schedule": "random"}, TypeError, "schedule takes integers"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
        ({"workers": 10**6}, ValueError, "workers must be at most"),
        ({"group": 4}, TypeError, "group"),
    ],
)
def test_a_wrong_option_is_refused_by_name_before_any_byte_changes(launch, options, error, words):
    out = np.zeros(4, np.int32)
    with pytest.raises(error, match=words):
        launch(mark, out, **options)
    assert not out.any()


def test_only_a_kernel_can_be_launched():
    with pytest.raises(TypeError, match=r"@xe\.kernel"):
        xe.launch(lambda item: None)


def test_the_last_axis_is_fastest(launch):
    @xe.kernel
    def ids(item):
        xe.probe("group", xe.vector([item.get_group_linear_id(), *map(item.get_group, range(3))]))
        xe.probe("local", xe.vector([item.get_local_linear_id(), *map(item.get_local_id, range(2))]))
        xe.probe("ranges", xe.vector([*map(item.get_group_range, range(3)), *map(item.get_local_range, range(2))]))
        xe.probe("size", item.get_local_linear_range())

    run = launch(ids, groups=(2, 1, 3), threads=(2, 2))
    groups, threads = ([[n, *at] for n, at in enumerate(np.ndindex(shape))] for shape in ((2, 1, 3), (2, 2)))
    found = [
        (a.value.tolist(), b.value.tolist()) for a, b in zip(run.probes["group"], run.probes["local"], strict=True)
    ]
    assert found == list(itertools.product(groups, threads))
    assert run.probes["ranges"][0].value.tolist() == [2, 1, 3, 2, 2]
    assert run.probes["size"][0].value == 4
    assert run.probes["group"][0].value.dtype == np.int32


@pytest.mark.parametrize("axis", [1, -1])
def test_an_axis_beyond_the_rank_is_an_error(launch, axis):
    with pytest.raises(IndexError, match=f"there is no axis {axis}"):
        launch(xe.kernel(lambda item: xe.probe("id", item.get_group(axis))), groups=4)


def test_groups_and_threads_keep_their_own_axes(launch):
    first = xe.kernel(lambda item: xe.probe("id", item.get_group(0)))
    assert [each.value for each in launch(first, groups=3, threads=(1, 2)).probes["id"]] == [0, 0, 1, 1, 2, 2]
    second = xe.kernel(lambda item: xe.probe("id", item.get_local_id(1)))
    assert [each.value for each in launch(second, groups=(1, 2)).probes["id"]] == [0, 0]
    with pytest.raises(IndexError, match="threads= has 1"):
        launch(second, groups=(1, 2), threads=4)


def test_only_groups_by_number_or_position(launch):
    out = np.zeros(6, np.int32)
    launch(mark, out, groups=(2, 3), only_groups=[(1, 2), 1])
    assert out.tolist() == [0, 1, 0, 0, 0, 1]


def test_one_group_of_a_huge_launch(launch):
    last = xe.kernel(lambda item: xe.probe("id", item.get_group(0)))
    (probe,) = launch(last, groups=2**31 - 1, only_groups=2**31 - 2).probes["id"]
    assert probe.value == probe.group == 2**31 - 2


def test_check_says_what_a_finding_does(launch):
    out = np.zeros(8, np.int32)
    with pytest.raises(xe.KernelError, match="global-out-of-bounds") as caught:
        launch(mark, out[:2], groups=4)
    assert out.tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    (finding,) = caught.value.findings
    assert caught.value.run.findings == [finding]
    assert (finding.severity, finding.count, finding.buffer, finding.index) == ("error", 2, "out", (2,))
    assert (finding.file, finding.line) == (__file__, mark.__wrapped__.__code__.co_firstlineno + 2)
    assert launch(mark, out[:2], groups=4, check="report").findings == [finding]
    assert not launch(mark, out[:2], groups=4, check="off").findings
    assert not launch(mark, out[:2], groups=4, allow=["global-out-of-bounds"]).findings
    assert not out[2:].any()


def test_trace_keeps_each_message_and_its_bytes(launch):
    out = np.zeros(8, np.int32)
    run = launch(mark, out[2:], groups=2, trace=True)
    assert [(each.kind, each.group, each.addr, each.buffer) for each in run.messages] == [
        ("block_store", 0, 8, "out"),
        ("block_store", 1, 12, "out"),
    ]
    assert run.messages[0].data.tobytes() == np.int32(1).tobytes()
    assert len(launch(mark, out, groups=5).messages) == 5


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_any_seed_is_a_schedule(launch, seed):
    out = np.zeros(4, np.int32)
    launch(mark, out, groups=4, schedule=seed)
    assert out.all()
