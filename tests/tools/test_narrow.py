"""`compare` and dumps of the 8-bit and 4-bit types."""

import numpy as np
import pytest

import xesim as xe
from tests.lang.narrow import FLOATS, INTEGERS, PACKED, every, packed

REFERENCE = np.random.default_rng(0).standard_normal((32, 64)).astype(np.float32) * 2
each_type = pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)


def matrix_of(dtype):
    values = every(dtype)
    return np.random.default_rng(0).choice(values[np.isfinite(values.astype(float))], (16, 32))


@pytest.mark.parametrize("dtype", [xe.e4m3, xe.e5m2, xe.e2m1], ids=str)
def test_one_step_is_rounding_and_two_are_not(dtype):
    reference = REFERENCE.clip(-6, 6)
    rounded = reference.astype(dtype.dtype)
    assert xe.compare(reference, rounded).pattern.name == "rounding"
    assert xe.compare(reference, rounded)
    rounded[3, 5] = 1.0
    for steps in (1, 2):
        moved = rounded.copy()
        moved.view(np.uint8)[3, 5] += steps
        assert xe.compare(rounded, moved).count == steps - 1


@pytest.mark.parametrize("dtype", [xe.e8m0, *INTEGERS], ids=str)
def test_scales_and_integers_are_exact(dtype):
    expected = np.full((4, 4), 2.0).astype(dtype.dtype)
    actual = expected.copy()
    actual[1, 2] = 1
    assert "[1, 2]: expected 2, actual 1" in str(xe.compare(expected, actual))


@each_type
def test_a_pattern_is_named(dtype):
    expected = matrix_of(dtype)[:, :16]
    result = xe.compare(expected, expected.T.copy())
    assert result.pattern.name == "transposed"
    assert result.draw().svg()


@each_type
@pytest.mark.parametrize("suffix", ["npy", "bin", "txt"])
def test_a_dump_comes_back(dtype, suffix, tmp_path):
    matrix, path = matrix_of(dtype), tmp_path / f"dump.{suffix}"
    writers = {
        "npy": np.save,
        "bin": lambda *_: matrix.tofile(path),
        "txt": lambda *_: np.savetxt(path, matrix.astype(float)),
    }
    writers[suffix](path, matrix)
    found = xe.read_dump(path, dtype, matrix.shape)
    assert (found.dtype, found.tobytes()) == (matrix.dtype, matrix.tobytes())


@pytest.mark.parametrize("dtype", PACKED, ids=str)
def test_a_packed_dump_is_unpacked(dtype, tmp_path):
    matrix = matrix_of(dtype)
    packed(matrix, 1).tofile(tmp_path / "a.bin")
    np.save(tmp_path / "a.npy", packed(matrix, 1))
    np.savetxt(tmp_path / "a.txt", packed(matrix, 1), "%02x")
    for name in ("a.bin", "a.npy", "a.txt"):
        found = xe.read_dump(tmp_path / name, PACKED[dtype], (16, 30), pitch=32)
        assert (found.dtype, found.tobytes()) == (matrix.dtype, matrix[:, :30].tobytes())
    with pytest.raises(ValueError, match=f"give the dtype {dtype}x2"):
        xe.read_dump(tmp_path / "a.bin", dtype)


@pytest.mark.parametrize(
    ("dtype", "number"), [("e2m1", "7.5"), ("e2m1", "nan"), ("e4m3", "500.0"), ("int4", "8"), ("uint4", "-1")]
)
def test_text_that_the_type_cannot_hold(dtype, number, tmp_path):
    (tmp_path / "a.txt").write_text(f"1 2 {number}\n")
    with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
        xe.read_dump(tmp_path / "a.txt", dtype)


def test_the_command_compares_packed_bytes_with_a_reference(xesim, tmp_path):
    reference = REFERENCE.clip(-6, 6)
    np.save(tmp_path / "expected.npy", reference)
    for rows, status in ((reference, 0), (reference[::-1], 1)):
        packed(rows.astype(xe.e2m1.dtype), 1).tofile(tmp_path / "actual.bin")
        assert xesim(f"compare {tmp_path}/expected.npy {tmp_path}/actual.bin --dtype e2m1x2").status == status
