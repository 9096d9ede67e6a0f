"""Gives `read_dump` a random array, saved in some random way, and then that file damaged."""

import io
import pathlib
import random
import tempfile
import warnings

import numpy as np

import xesim as xe
from tests.fuzz.texts import assert_is_clear, damaged

_TYPES = (xe.int8, xe.uint16, xe.int32, xe.int64, xe.uint64, xe.fp16, xe.bf16, xe.fp32, xe.fp64)
_WORDS = ("1,234", "1.234,5", "0x1p-3", "0xffffffffffffffff", "row 3:", "-nan(ind)", "True", "'<U3'", "'|O'", "(0,)")


def _as_text(choose, matrix):
    """Its text, and the options that it needs."""
    separator, decimal = choose.choice([(" ", "."), ("\t", "."), (",", "."), (", ", "."), (";", "."), (";", ",")])
    row = choose.choice(["{}", "{}", "  {} ", "[{}]", "row: {}", "{} // a remark"])
    quote = '"' * (separator in ",;" and ":" not in row and choose.random() < 0.2)
    values = matrix.tolist() if matrix.dtype.kind in "iu" else matrix.astype(float).tolist()
    lines = [row.format(separator.join(quote + str(x).replace(".", decimal) + quote for x in each)) for each in values]
    lines = [*choose.choice([[], [], ["The output matrix", ""]]), *lines, *choose.choice([[], [""], ["Test passed"]])]
    return choose.choice(["\n", "\n", "\r\n"]).join(lines), {"decimal": decimal}


def _read(path, data, **options):
    path.write_bytes(data)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xe.read_dump(path, **options)


def check(seed):
    choose = random.Random(seed)
    dtype, shape = choose.choice(_TYPES), (choose.randint(2, 5), choose.randint(2, 5))
    matrix = np.frombuffer(choose.randbytes(shape[0] * shape[1] * dtype.itemsize), dtype.dtype).reshape(shape)
    kind, encoding, options = choose.choice(["txt"] * 6 + ["npy", "bin"]), "latin-1", {}
    with np.errstate(invalid="ignore"):
        if kind == "txt":
            (text, options), encoding = _as_text(choose, matrix), choose.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])
        elif kind == "npy":
            np.save(file := io.BytesIO(), matrix)
            text = file.getvalue().decode(encoding)
        else:
            text, options = matrix.tobytes().decode(encoding), {"shape": shape}

    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, f"dump.{kind}")
        read = _read(path, text.encode(encoding), dtype=dtype, **options)
        with np.errstate(invalid="ignore"):
            assert read.dtype == matrix.dtype
            assert ((read == matrix) | ((read != read) & (matrix != matrix))).all(), text

        data = damaged(choose, text, _WORDS).encode(encoding, errors="replace")
        data = choose.choice([data] * 8 + [data[: choose.randint(0, len(data))], choose.randbytes(40)])
        options = {
            "dtype": choose.choice([None, dtype, dtype, xe.bool_, choose.choice(_TYPES)]),
            "shape": choose.choice([None] * 4 + [shape, (-1, shape[1]), (shape[0], -1), (2**40, 2**40)]),
            "pitch": choose.choice([None] * 8 + [shape[1] + 1, 2**40]),
            "format": choose.choice([None] * 8 + ["text", "npy", "raw"]),
            "decimal": choose.choice([None, None, ".", ","]),
        }
        try:
            assert isinstance(_read(path, data, **options), np.ndarray)
        except ValueError as error:
            assert_is_clear(str(error).partition(f"{path}: ")[2])
