"""Making vectors, and which results are views."""

import copy

import ml_dtypes
import numpy as np
import pytest

import xesim as xe


def test_constructors(launch):
    @xe.kernel
    def make(item, n):
        for made in (
            xe.zeros(3, np.int16),
            xe.full(3, n, ml_dtypes.bfloat16),
            xe.arange(3, "fp16"),
            xe.vector([1, n, 2.5]),
        ):
            xe.probe("made", made)

    made = [each.value for each in launch(make, 7).probes["made"]]
    assert [each.dtype.name for each in made] == ["int16", "bfloat16", "float16", "float32"]
    assert [each.tolist() for each in made] == [[0, 0, 0], [7, 7, 7], [0, 1, 2], [1, 7, 2.5]]


def test_empty_is_poison_and_never_zero():
    with xe.immediate(check="off"):
        assert np.isnan(xe.empty(4, xe.fp16).numpy()).all()


@pytest.mark.parametrize("size", [0, -1, 2**40])
def test_a_vector_has_a_bounded_size(size):
    with pytest.raises(ValueError, match="must have from 1 to"):
        xe.zeros(size)


VIEWS = {
    "slice": (lambda v: v[4:12], None),
    "stride": (lambda v: v[1::3], None),
    "reversed": (lambda v: v[::-1], None),
    "view of a view": (lambda v: v[2:][::2][1:], None),
    "row": (lambda v: v.reshape(4, 4)[2], None),
    "column": (lambda v: v.reshape(4, 4)[:, -1], None),
    "transposed": (lambda v: v.reshape(2, 8).T, None),
    "narrower": (lambda v: v[2:6].view(np.uint8)[1::2], None),
    "wider": (lambda v: v[2:6].view(np.int64), None),
    "select": (lambda v: v.select(3, stride=4, offset=2), lambda a: a[2:11:4]),
}


@pytest.mark.parametrize(("ours", "numpys"), VIEWS.values(), ids=VIEWS)
def test_a_view_is_live_both_ways(launch, ours, numpys):
    def change(whole, view):
        whole *= 3
        view += 100

    @xe.kernel
    def both(item, start):
        v = xe.arange(16) + start
        view = ours(v)
        change(v, view)
        xe.probe("whole", v)
        xe.probe("view", view)

    whole = np.arange(16, dtype=np.int32) + 1
    view = (numpys or ours)(whole)
    change(whole, view)
    probes = launch(both, 1).probes
    assert (probes["whole"][0].value.tolist(), probes["view"][0].value.tolist()) == (whole.tolist(), view.tolist())


@pytest.mark.parametrize(
    "derive",
    [
        xe.Vector.copy,
        copy.copy,
        copy.deepcopy,
        xe.vector,
        lambda v: +v,
        lambda v: v + 0,
        lambda v: v**1,
        lambda v: v[0],
        lambda v: v.astype(v.dtype),
        lambda v: v[[0]],
        lambda v: xe.where(True, v, v),
        lambda v: xe.concatenate([v]),
    ],
)
@pytest.mark.parametrize("size", [1, 4])
def test_every_other_result_is_fresh(launch, derive, size):
    @xe.kernel
    def change_the_original(item, start):
        v = alias = xe.full(size, start)
        derived = derive(v)
        v += 1
        xe.probe("firsts", xe.vector([alias[0], xe.reduce(derived, "max")]))

    assert launch(change_the_original, 5).probes["firsts"][0].value.tolist() == [6, 5]


def test_scalars_are_immutable(launch):
    @xe.kernel
    def count(item, a):
        b = a
        b += 1
        xe.probe("both", xe.vector([a, b]))

    assert launch(count, 1).probes["both"][0].value.tolist() == [1, 2]


def test_overlapping_assignment_reads_first():
    v = xe.arange(6)
    v[1:] = v[:-1]
    v[::-1] = v
    assert v.numpy().tolist() == [4, 3, 2, 1, 0, 0]


def test_a_mask_selects_what_is_assigned():
    v, flags = xe.arange(4), xe.zeros(4, xe.bool_)
    v[v > 1] = 9
    v[np.array([True, False, False, False])] = 5
    flags[1:3] = 1
    assert (v.numpy().tolist(), flags.numpy().tolist()) == ([5, 1, 9, 9], [False, True, True, False])


def test_rows_and_columns_broadcast():
    matrix = np.arange(6, dtype=np.int32).reshape(2, 3)
    v = xe.vector(matrix)
    assert (v * v[1] - v.sum(axis=1).reshape(2, 1)).numpy().tolist() == (matrix * matrix[1] - [[3], [12]]).tolist()


@pytest.mark.parametrize(
    ("offset", "inside"), [(0, True), (4, True), (5, False), (-1, False), (2**31 - 1, False), (np.int64(2**32), False)]
)
def test_a_run_time_offset_is_checked(launch, offset, inside):
    @xe.kernel
    def overwrite(item, offset):
        whole = xe.zeros(16, xe.int32)
        whole[4:12].select(2, stride=3, offset=offset)[:] = 1
        xe.probe("whole", whole)

    run = launch(overwrite, offset, check="report")
    assert np.flatnonzero(run.probes["whole"][0].value).tolist() == ([4 + offset, 7 + offset] if inside else [])
    assert [each.rule for each in run.findings] == ([] if inside else ["grf-out-of-range"])


def test_a_run_time_index_may_be_negative(launch):
    pick = xe.kernel(lambda item, index: xe.probe("picked", xe.arange(12).reshape(3, 4)[index, index]))
    assert [launch(pick, index).probes["picked"][0].value for index in (1, -1)] == [5, 11]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda v: v + xe.arange(5), ValueError, r"shapes \(4,\) and \(5,\)"),
        (lambda v: v.__setitem__(slice(2), v), ValueError, "4 elements cannot be assigned to 2"),
        (lambda v: v.__setitem__(slice(4), xe.zeros(4)), TypeError, "fp32 cannot be assigned to a vector of int32"),
        (lambda v: v.__iadd__(0.5), TypeError, "cannot go back into a vector of int32"),
        (lambda v: v[4], IndexError, "out of bounds"),
        (lambda v: v[2:2], IndexError, "selects none"),
        (lambda v: v[v], xe.TraceError, "a vector cannot index another"),
        (lambda v: v[::2].view(xe.int64), ValueError, "must lie together"),
        (lambda v: v.astype(complex), TypeError, "not a supported element type"),
        (lambda v: v.reduce("mean"), xe.ConfigError, "use one of sum"),
        (lambda v: xe.concatenate([]), ValueError, "at least one"),
        (bool, ValueError, "use any, all or an index"),
    ],
)
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(xe.arange(4))
