"""`read_dump`, on files as programs and people write them."""

import struct

import numpy as np
import pytest

import xesim as xe
from xesim import read_dump

MATRIX = np.array([[1.5, -2.25, 3], [4000, 0.125, -6]])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="dump.txt"):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path := tmp_path / "dump.npy", content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2.25 3\n4000 0.125 -6\n",
        "   1.5  -2.25      3 \r\n  4000  0.125     -6 \r\n\r\n",
        "1.5\t-2.25\t3\t\r4000\t.125\t-6\t",
        "1.5,-2.25,3\n4000,0.125,-6",
        "1.5, -2.25, 3, \n4e+03, 1.25E-1, -6, \n",
        "1.5;-2.25;3\n4000;0.125;-6\n;;\n",
        "1,5;-2,25;3\n4.000,0;0,125;-6",
        "1,5\t-2,25\t3\n4000\t0,125\t-6",
        "1.5;-2.25;3\n4,000;0.125;-6",
        '"1.5","-2.25","3"\n"4000","0.125","-6"',
        '"1,5","-2,25","3"\n"4000","0,125","-6"',
        '1.5,-2.25,3\n"4,000.0",0.125,-6',
        "+1.5 \N{MINUS SIGN}2.25 3\n4000 0.125 -6",
        "Matrix C (2 x 3):\n\n1.5 -2.25 3\n\n4000 0.125 -6\nPASSED in 3 ms\n",
        "1,5\t-2,25\t3\n4\N{NO-BREAK SPACE}000\t0,125\t-6",
        "a,b,c\n1.5,-2.25,3\n4000,0.125,-6",
        "# 2 3\n1.5 -2.25 3 // first\n4000 0.125 -6 # second",
        "row 0: 1.5 -2.25 3\nrow 1: 4000 0.125 -6",
        "[[ 1.5 -2.25 3. ]\n [ 4000. 0.125 -6. ]]",
        "float c[2][3] = {\n  {1.5f, -2.25f, 3.f},\n  {4000.f, 0.125f, -6.f},\n};",
        "0x1.8p+0 -0x1.2p+1 0x1.8p+1\n0x1.f4p+11 0x1p-3 -0x1.8p+2",
        "\N{BYTE ORDER MARK}1.5 -2.25 3\n4000 0.125 -6",
        "1.5 -2.25 3\r\n4000 0.125 -6\r\n".encode("utf-16"),
        "Größe\n1.5 -2.25 3\n4000 0.125 -6".encode("cp1252"),
    ],
)
@pytest.mark.parametrize("name", ["dump.txt", "dump.out"])
def test_text(saved, text, name):
    np.testing.assert_array_equal(read_dump(saved(text, name)), MATRIX, strict=True)


def test_special_values(saved):
    got = read_dump(saved("nan -nan -nan(ind) 1.#QNAN0 -1.#IND inf -Inf -1.#INF00"))
    np.testing.assert_array_equal(got, [np.nan] * 5 + [np.inf, -np.inf, -np.inf])


def test_types_of_text(saved):
    np.testing.assert_array_equal(read_dump(saved(f"1\n{2**62 + 1}")), np.array([1, 2**62 + 1]), strict=True)
    assert read_dump(saved(f"{2**64 - 1} 0"), "uint64").tolist() == [2**64 - 1, 0]
    assert read_dump(saved("0x3c00 0xC000"), "fp16").tolist() == [1, -2]
    assert read_dump(saved("0x3f80 0xC000"), "bf16").tolist() == [1, -2]
    assert read_dump(saved("0xff 0x7f"), "int8").tolist() == [-1, 127]


def test_a_doubtful_comma_is_not_guessed(saved):
    path = saved("1,234;2\n3;4")
    with pytest.raises(ValueError, match="line 1: the comma in 1,234 may be a decimal mark"):
        read_dump(path)
    assert (read_dump(path, decimal=",")[0, 0], read_dump(path, decimal=".")[0, 0]) == (1.234, 1234)


def test_text_with_a_shape_and_a_pitch(saved):
    assert read_dump(saved("1\n2\n3\n4\n5\n6"), shape=(2, 3)).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert read_dump(saved("1 2 0\n3 4 0"), shape=(2, 2), pitch=3).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("last_padding", [b"", b"\xff\xff"])
@pytest.mark.parametrize("rows", [2, -1])
def test_raw_bf16_with_a_pitch(saved, rows, last_padding):
    data = struct.pack("<5H", 0x3F80, 0xC000, 0xFFFF, 0x4040, 0x3F00) + last_padding
    got = read_dump(saved(data, "dump"), "bf16", (rows, 2), pitch=3)
    assert (got.dtype, got.tolist(), got.strides) == (xe.bf16.dtype, [[1, -2], [3, 0.5]], (6, 2))


def test_raw_that_looks_like_text(saved):
    assert read_dump(saved(b"1234", "dump.bin"), "uint8").tolist() == [49, 50, 51, 52]
    assert read_dump(saved(b"1234", "dump"), "uint8", format="raw").tolist() == [49, 50, 51, 52]


@pytest.mark.parametrize("array", [MATRIX, MATRIX.T, MATRIX.astype(">f4"), np.arange(24).reshape(2, 3, 4)])
def test_npy(saved, array):
    got = read_dump(saved(array), "fp16")
    np.testing.assert_array_equal(got, array)
    assert got.dtype == array.dtype.newbyteorder("=")


@pytest.mark.parametrize("stored", [xe.bf16.dtype, np.uint16])
def test_npy_of_bf16(saved, stored):
    assert read_dump(saved(MATRIX.astype(xe.bf16).view(stored)), "bf16").tolist() == MATRIX.tolist()


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(saved, tmp_path):
    with pytest.raises(ValueError, match="pickled Python objects"):
        read_dump(saved(np.array([Touches(tmp_path / "touched")])))
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "a.txt", {}, "a.txt: the file is empty"),
        ("no numbers\n", "a.txt", {}, "no line is a row of numbers"),
        ("1 2\n\n3\n", "a.txt", {}, "line 3 has 1 number, and line 1 has 2"),
        ("1 2\n3 4x\n", "a.txt", {}, "line 2, number 2: '4x' is not a number"),
        ("x1 2 3\n4 5 6\n", "a.txt", {}, "line 1, number 1: 'x1' is not a number"),
        ("1 2\nSegmentation fault\n3 4\n", "a.txt", {}, "line 2, number 1: 'Segmentation'"),
        ("#DIV/0!,2,3\n4,5,6", "a.csv", {}, "line 1, number 1: '#DIV/0!' is not a number"),
        ("1,,3\n", "a.csv", {}, "number 2: '' is empty"),
        ("1\t\t3\n", "a.tsv", {}, "number 2: '' is empty"),
        ("[1 2 ... 8 9]", "a.txt", {}, "left numbers out"),
        ("1 300", "a.txt", {"dtype": "uint8"}, "uint8 cannot hold '300'"),
        ("1 2.5", "a.txt", {"dtype": "int32"}, "int32 cannot hold '2.5'"),
        ("1 1e9", "a.txt", {"dtype": "fp16"}, "fp16 cannot hold '1e9'"),
        ("1 2 3\n4 5 6", "a.txt", {"shape": (3, 2)}, "it has 2 rows of 3"),
        (bytes(range(64)), "a.txt", {}, "this is not text"),
        (bytes(64), "a.bin", {}, "give the dtype"),
        (bytes(63), "a.bin", {"dtype": "fp16"}, "63 bytes are not a whole number of fp16"),
        (bytes(80), "a.bin", {"dtype": "fp16", "shape": (4, 8)}, "a pitch of 10 elements would fit"),
        (bytes(48), "a.bin", {"dtype": "fp16", "shape": (4, 8)}, "has 24 elements, and 4 x 8 takes 32; 3 rows would"),
        (bytes(64), "a.bin", {"dtype": "fp32", "shape": (4, 8)}, "2-byte elements would fit"),
        (bytes(64), "a.bin", {"dtype": "fp16", "shape": (4, 8), "pitch": 4}, "less than the 8 elements"),
        (bytes(64), "a.bin", {"dtype": "fp16", "pitch": 4}, "a pitch needs a shape"),
        (bytes(64), "a.bin", {"dtype": "fp16", "shape": (0, 8)}, "a shape is positive sizes"),
        (bytes(64), "a.npy", {}, "not a .npy file"),
        (bytes(64), "a.pt", {}, r"\.pt files are not read"),
        (MATRIX.astype(xe.bf16), "", {}, "as numpy saves bf16; give the dtype"),
        (MATRIX.astype(complex), "", {}, "holds complex128"),
    ],
)
def test_refusals_name_the_cause(saved, content, name, options, message):
    with pytest.raises(ValueError, match=message):
        read_dump(saved(content, name), **options)


def test_a_cut_npy(saved):
    with pytest.raises(ValueError, match=r"says \(2, 3\) of float64, and 40 bytes follow"):
        read_dump(saved(saved(MATRIX).read_bytes()[:-8], "cut.npy"))


def test_a_file_past_the_limit(tmp_path):
    with (path := tmp_path / "huge.bin").open("wb") as file:
        file.truncate(2**30 + 2)
    with pytest.raises(ValueError, match="more than the 1,024 MiB"):
        read_dump(path, "fp16")
