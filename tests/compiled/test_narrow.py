"""OpenCL C for cri that multiplies and converts narrow types, against numpy and ml_dtypes."""

from pathlib import Path

import numpy as np
import pytest

import xesim as xe
from tests.lang.narrow import Problem, depth_of, every, packed


@pytest.fixture(scope="module")
def launch():
    module = xe.Module.from_opencl(Path(__file__).with_name("narrow.cl").read_text(), "cri")

    def run(name, items, *arrays, **options):
        return xe.launch(
            module[name], *(each.view(np.uint8) for each in arrays), global_size=items, local_size=16, **options
        )

    return run


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual.astype(np.float32).ravel(), expected.astype(np.float32).ravel())


@pytest.mark.parametrize(
    ("name", "a", "b", "result"),
    [
        ("fp8", xe.e4m3, xe.e5m2, xe.fp32),
        ("fp4", xe.e2m1, xe.e2m1, xe.bf16),
        ("mxfp8", xe.e4m3, xe.e5m2, xe.fp32),
        ("mxfp4", xe.e2m1, xe.e2m1, xe.fp32),
    ],
)
def test_products(launch, name, a, b, result):
    problem = Problem(a, b, name.startswith("mx"), m=8, n=16, k=depth_of(a, b))
    a_shorts = packed(problem.a, 1).view(np.int16)
    by_lane = [a_shorts.T, packed(problem.b, 0).T, np.tile(problem.a_scale, (2, 1)), problem.b_scale.T, problem.sums.T]
    out = np.zeros((16, 8), result.dtype)
    assert not launch(name, 16, *map(np.ascontiguousarray, by_lane), out).findings
    assert_equal(out.T, problem.expected.astype(result.dtype))


def test_every_fp16_to_fp8(launch):
    halves, out = every(xe.fp16), np.zeros((1 << 16, 4), np.uint8)
    assert not launch("to_fp8", halves.size, halves, out).findings
    for column, dtype in enumerate((xe.e4m3, xe.e5m2)):
        assert_equal(out[:, column].view(dtype.dtype), halves.astype(dtype.dtype))
        assert_equal(
            out[:, column + 2].view(dtype.dtype), halves.clip(-dtype.largest, dtype.largest).astype(dtype.dtype)
        )


def test_every_fp8_to_fp16(launch):
    out = np.zeros((256, 2), np.float16)
    assert not launch("from_fp8", 256, every(xe.uint8), out).findings
    assert_equal(out.T, np.array([every(each).astype(np.float32) for each in (xe.e4m3, xe.e5m2)]))


def test_every_number_of_16_bits_to_4_bits(launch):
    halves = np.random.default_rng(0).permutation(every(xe.fp16))
    halves[np.isnan(halves)] = 0  # every NaN of bf16 is one of fp16 too
    floats, integers, interleaved = np.zeros((3, halves.size // 2), np.uint8)
    assert not launch("to_4_bits", halves.size // 8, halves, floats, integers, interleaved).findings
    assert_equal(floats, packed(halves.astype(xe.e2m1.dtype), 0))
    assert_equal(integers, packed(np.rint(halves).clip(-8, 7).astype(np.int8).astype(xe.int4.dtype), 0))
    assert_equal(interleaved, packed(halves.view(xe.bf16.dtype).astype(np.float32).astype(xe.e2m1.dtype), 0))


def test_from_4_bits(launch):
    codes = np.random.default_rng(0).integers(16, size=(64, 8), dtype=np.uint8)
    integers, floats = codes.view(xe.int4.dtype), codes.view(xe.e2m1.dtype)
    outputs = np.zeros((64, 8), np.float16), np.zeros((64, 4), xe.e4m3.dtype), np.zeros(64, xe.e5m2.dtype)
    assert not launch("from_4_bits", 64, packed(integers, 1), *outputs).findings
    for actual, expected in zip(outputs, (integers, floats[:, :4], floats[:, 0]), strict=True):
        assert_equal(actual, expected)


def test_an_index_of_32_bits_is_extended_and_then_scaled(launch):
    table, out = np.arange(100, 132, dtype=np.int32), np.zeros((16, 2), np.int32)
    signed, unsigned = np.arange(-8, 8, dtype=np.int32), np.arange(0, 32, 2, dtype=np.uint32)
    assert not launch("indexed", 16, table, signed, unsigned, out).findings
    assert out.T.tolist() == [table[16 + signed].tolist(), table[unsigned][::-1].tolist()]
    unsigned[3] = 1 << 30
    [finding] = launch("indexed", 16, table, signed, unsigned, out, check="report").findings
    assert (finding.rule, finding.buffer) == ("global-out-of-bounds", "table")
