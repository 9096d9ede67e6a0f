"""What each kind of argument becomes, and which are refused."""

import argparse
import dataclasses
import enum
import fractions
import typing

import attrs
import ml_dtypes
import numpy as np
import pytest

import xesim as xe


def received(launch, value, annotation=None):
    """What a kernel finds in its parameter."""
    seen = {}

    def look(item, given):
        seen.__setitem__("given", given)

    look.__annotations__ = {"given": annotation}
    launch(xe.kernel(look), value)
    return seen["given"]


@pytest.mark.parametrize(
    ("value", "annotation", "dtype"),
    [
        (3, None, xe.int32),
        (3.0, None, xe.fp32),
        (3, float, xe.fp32),
        (np.int64(3), int, xe.int32),
        (np.float64(3), float, xe.fp32),
        (np.float64(3), None, xe.fp64),
        (np.uint8(3), None, xe.uint8),
        (np.longlong(3), None, xe.int64),
        (ml_dtypes.bfloat16(3), None, xe.bf16),
        (2**64 - 1, xe.uint64, xe.uint64),
        (3, np.uint16, xe.uint16),
        (3, np.dtype(np.float16), xe.fp16),
        (3, "xe.uint64", xe.uint64),
        (3, "imported_in_a_function.uint64", xe.uint64),
        (3, float | None, xe.fp32),
        (3, "xe.uint64 | None", xe.uint64),
        (True, int, xe.int32),
        (enum.IntEnum("Size", "small").small, int, xe.int32),
    ],
)
def test_a_number_is_a_run_time_scalar(launch, value, annotation, dtype):
    def record(item, given):
        xe.probe("given", given)

    record.__annotations__ = {"given": annotation}
    (probe,) = launch(xe.kernel(record), value).probes["given"]
    assert probe.value.dtype == dtype.dtype
    assert probe.value == value


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (True, None),
        (None, xe.Pointer),
        (None, int),
        ("text", None),
        (xe.fp16, None),
        (xe.MsgType.block_2d, None),
        (xe.TileDesc(16, 8, 16, 8), None),
        (len, None),
        ({"size": 3}, None),
        (argparse.Namespace(size=3), None),
        (7, xe.Const[int]),
        (7, "xe.Const[NotDefined]"),
        (2**80, xe.Const),
        ([1, 2], xe.Const[list]),
        ((1, 2.0), xe.Const[tuple]),
    ],
)
def test_other_things_are_known_while_tracing(launch, value, annotation):
    given = received(launch, value, annotation)
    assert type(given) is type(value)
    assert given == value


def test_a_flag_is_known_even_if_given_as_a_number(launch):
    assert received(launch, 1, bool) is True
    assert received(launch, np.False_) is False


@dataclasses.dataclass(frozen=True)
class Plain:
    out: xe.Pointer
    seed: xe.uint64
    count: xe.Const[int]


@attrs.frozen
class WithAttrs:
    out: xe.Pointer
    seed: "xe.uint64"
    count: "xe.Const[int]"


class Named(typing.NamedTuple):
    out: xe.Pointer
    seed: "xe.uint64"
    count: "xe.Const[int]"


Made = dataclasses.make_dataclass("Made", [("out", xe.Pointer), ("seed", xe.uint64), ("count", xe.Const[int])])


@pytest.mark.parametrize("record", [Plain, WithAttrs, Named, Made])
def test_a_record_converts_field_by_field(launch, record):
    @xe.kernel
    def fill(item, pair):
        args, step = pair
        xe.store_block(args.out, args.seed + xe.arange(args.count, xe.uint64) * step)

    out = np.zeros(4, np.uint64)
    given = record(out, 2**40, 4)
    launch(fill, (given, 3))
    assert out.tolist() == [2**40 + 3 * i for i in range(4)]
    assert given.out is out


def test_a_class_with_a_dtype_is_not_a_scalar_type(launch):
    @dataclasses.dataclass
    class Config:
        dtype: np.dtype = np.dtype(np.float32)  # noqa: RUF009

    assert received(launch, Config(), Config) == Config()


def test_defaults_and_star_arguments(launch):
    @xe.kernel
    def total(item, first=5, *rest: float, scale=2):
        xe.probe("total", sum(rest, first) * scale)

    assert launch(total).probes["total"][0].value == 10
    assert launch(total, 1, 2, 3.5).probes["total"][0].value == 13


def test_an_argument_may_have_any_name(launch):
    @xe.kernel
    def add(item, group_range, local_range):
        xe.probe("sum", group_range[0] + local_range[0] + item.get_group_range(0))

    assert launch(add, (100,), (20,), groups=3).probes["sum"][0].value == 123


def test_a_kernel_changes_its_own_copy_of_a_known_object(launch):
    @xe.kernel
    def count(item, state):
        state["calls"] += 1
        xe.probe("calls", state["calls"])

    state = {"calls": 0}
    assert [each.value for each in launch(count, state, threads=2).probes["calls"]] == [1, 1]
    assert state == {"calls": 0}


def test_run_time_values_do_not_trace_again():
    @xe.kernel
    def show(item, array, n, flag):
        xe.probe("n", n + array.shape[0] + flag)

    first = xe.launch(show, np.zeros(4), 1, False)
    second = xe.launch(show, np.zeros(9), 2, False, groups=3)
    assert second.program is first.program
    assert second.probes["n"][0].value == 11
    assert xe.launch(show, np.zeros(4), 1, True).program is not first.program


@xe.kernel
def write_then_use(item, out: xe.Pointer, other, count: int = 1, scale: float = 1.0):
    xe.store_block(out, xe.full(8, 1, out.dtype))


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        (([1, 2],), TypeError, "argument other is a list"),
        (((1, [2]),), TypeError, r"argument other\[1\] is a list"),
        ((np.zeros(4, np.complex64),), TypeError, "argument other: .*complex64.* not a supported"),
        ((np.zeros(4, ">f4"),), TypeError, "argument other: .* not a supported"),
        ((np.array([None]),), TypeError, "argument other: .* not a supported"),
        ((np.zeros(4)[::-1],), ValueError, "argument other has a negative stride"),
        ((np.zeros(4, "i4,i1")["f0"],), ValueError, "argument other has a stride that is not whole"),
        ((1j,), TypeError, "argument other must be an int or a float, not complex"),
        ((fractions.Fraction(1, 2),), TypeError, "argument other must be an int or a float"),
        ((np.datetime64(1, "s"),), TypeError, "argument other must be an int or a float"),
        ((2**31,), ValueError, "argument other is 2147483648, which does not fit in int32; annotate"),
        ((0, -(2**31) - 1), ValueError, "argument count is -2147483649"),
        ((0, np.uint64(2**63)), ValueError, "argument count is 9223372036854775808"),
        ((0, 1.5), TypeError, "argument count is annotated as an integer"),
        ((0, "1"), TypeError, "argument count must be of type int32, not str"),
        ((0, np.zeros(1)), TypeError, "argument count must be of type int32, not ndarray"),
        ((0, 1, 1e39), ValueError, "argument scale is 1e[+]39, which does not fit in fp32"),
        ((0, 1, 10**400), ValueError, "argument scale is 1000"),
        ((Plain([0], 0, 0),), TypeError, "argument other.out must be a numpy array"),
        ((Plain(None, -1, 0),), ValueError, "argument other.seed is -1"),
        ((), TypeError, "write_then_use.*missing a required argument: 'other'"),
        ((0, 1, 2, 3), TypeError, "write_then_use.*too many"),
    ],
)
def test_a_wrong_argument_is_refused_by_name_before_any_byte_changes(launch, args, error, words):
    out = np.zeros(8, np.float32)
    with pytest.raises(error, match=words):
        launch(write_then_use, out, *args)
    assert not out.any()


def test_infinity_and_nan_are_floats_like_any_other(launch):
    @xe.kernel
    def record(item, a, b):
        xe.probe("both", xe.vector([a, b]))

    np.testing.assert_array_equal(launch(record, -np.inf, np.nan).probes["both"][0].value, [-np.inf, np.nan])


def test_a_read_only_array_may_be_read_and_is_refused_if_stored_to(launch):
    @xe.kernel
    def copy_twice(item, src, first, second):
        xe.store_block(first, xe.load_block(src, 8))
        xe.store_block(second, xe.load_block(src, 8))

    src, first, second = np.arange(1, 9, dtype=np.int32), np.zeros(8, np.int32), np.zeros(8, np.int32)
    src.flags.writeable = second.flags.writeable = False
    with pytest.raises(ValueError, match="second is a read-only array"):
        launch(copy_twice, src, first, second)
    assert not first.any()
    assert not second.any()
    launch(copy_twice, src, first, np.zeros(8, np.int32))
    assert (first == src).all()


def test_a_pointer_of_immediate_mode_is_an_argument_too(launch):
    out = np.zeros(16, np.float32)
    launch(write_then_use, xe.Pointer(out).cast(xe.int32) + 8, None)
    assert out.view(np.int32).tolist() == [0] * 8 + [1] * 8
    with xe.immediate():
        slm = xe.local_memory(8, xe.fp32)
    with pytest.raises(TypeError, match="argument out points to SLM"):
        launch(write_then_use, slm, None)


def test_a_captured_array_is_a_constant_and_never_a_pointer(launch):
    table = np.arange(8, dtype=np.float32)

    @xe.kernel
    def as_constant(item, out):
        xe.store_block(out, xe.vector(table) + table)

    @xe.kernel
    def as_pointer(item):
        xe.store_block(table, xe.zeros(8))

    out = np.zeros(8, np.float32)
    launch(as_constant, out)
    assert (out == 2 * table).all()
    with pytest.raises(xe.TraceError, match="pass it to launch"):
        launch(as_pointer)
    assert table.any()
