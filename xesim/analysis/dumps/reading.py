"""`read_dump`: the choice of format, and the binary ones."""

from __future__ import annotations

import io
import math
import operator
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xesim.analysis.dumps.text import read_text
from xesim.hardware.dtypes import Array, DType, DTypeLike, as_dtype, from_numpy
from xesim.limits import MAX_BINARY_DUMP_BYTES, MAX_DUMP_ELEMS, MAX_TEXT_DUMP_BYTES

FORMATS = ("npy", "raw", "text")

_BY_SUFFIX = {".npy": "npy", ".bin": "raw", ".raw": "raw", ".txt": "text", ".csv": "text", ".tsv": "text"}
_ARCHIVES = (".npz", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".gz", ".zip", ".xlsx", ".xls")
_TEXT = re.compile(rb"(\xff\xfe|\xfe\xff)(\0?[\t-\r -~]\0?){8}|[^\0-\x08\x0e-\x19\x1c-\x1f]*\Z")
_HEAD_BYTES = 4096
_MAX_NPY_HEADER_BYTES = 1 << 16
_MAX_BYTES = {
    "npy": MAX_BINARY_DUMP_BYTES + _MAX_NPY_HEADER_BYTES,
    "raw": MAX_BINARY_DUMP_BYTES,
    "text": MAX_TEXT_DUMP_BYTES,
}

Shape = tuple[int, ...]


def read_dump(
    path: str | os.PathLike[str],
    dtype: DTypeLike = None,
    shape: int | Sequence[int] | None = None,
    pitch: int | None = None,
    *,
    format: str | None = None,
    decimal: str | None = None,
) -> Array:
    """Reads an array from a `.npy` file, from raw little-endian binary, or from rows of text. Nothing is unpickled.

    Args:
        dtype: Raw binary needs it. Text is rounded to it, and is otherwise int64 or fp64. A `.npy` file keeps its
            own type, unless it holds the bits of this float type as integers, as bf16 is often saved.
        shape: The last size is the row's. One size may be -1. Raw binary without it is one row.
        pitch: The distance between rows in the file, in elements. The result is a view that keeps it.
        format: "npy", "raw" or "text". By default the file's name decides, or failing that its first bytes.
        decimal: The text's decimal mark, "." or ",", for a file in which 1,234 could be read either way.

    Raises:
        ValueError: With the file's name and the cause, if it cannot be read as asked.
    """
    file = Path(path)
    element = None if dtype is None else as_dtype(dtype)
    sizes = None if shape is None else tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    format = format or format_of(file)
    try:
        _check_options(sizes, pitch, format, decimal)
        data = _read_bytes(file, format, element)
        if format == "raw":
            return _read_raw(data, element, sizes, pitch)
        array = _read_npy(data, element) if format == "npy" else read_text(data, element, decimal)
        return _shaped(array, sizes, pitch)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def format_of(path: Path) -> str:
    """The format in which a file is read by default."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path}: this is a pipe or a device; save the dump to a file first")
    if path.suffix.lower() in _ARCHIVES:
        raise ValueError(f"{path}: {path.suffix} files are not read; save the array as .npy, raw binary or text")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    return _BY_SUFFIX.get(path.suffix.lower(), "text" if _TEXT.match(head) else "raw")


def _check_options(shape: Shape | None, pitch: int | None, format: str, decimal: str | None) -> None:
    if format not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark is '.' or ',', not {decimal!r}")
    if shape is not None and (not shape or shape.count(-1) > 1 or any(size < 1 and size != -1 for size in shape)):
        raise ValueError(f"a shape is positive sizes, of which one may be -1, not {shape}")
    if pitch is not None and (shape is None or len(shape) < 2 or shape[-1] < 0):
        raise ValueError("a pitch needs a shape too, to say how much of each row is data")
    if pitch is not None and shape and operator.index(pitch) < shape[-1]:
        raise ValueError(f"a pitch of {pitch} is less than the {shape[-1]} elements of a row")


def _read_bytes(path: Path, format: str, dtype: DType | None) -> bytes:
    if (size := path.stat().st_size) > _MAX_BYTES[format]:
        raise ValueError(f"{size:,} bytes are more than the {_MAX_BYTES[format] >> 20:,} MiB that are read as {format}")
    if not size:
        raise ValueError("the file is empty")
    if format == "raw" and dtype is not None:
        _check_size(size // dtype.itemsize)
    return path.read_bytes()


def _check_size(elements: int) -> None:
    if elements > MAX_DUMP_ELEMS:
        raise ValueError(f"{elements:,} elements are more than the {MAX_DUMP_ELEMS:,} that are read")


def _read_npy(data: bytes, dtype: DType | None) -> Array:
    # The header is read apart, so that a pickle or a false size is refused before anything is allocated.
    file = io.BytesIO(data)
    try:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_col_major, stored = read_header(file)
    except Exception as error:  # numpy passes on whatever Python's parser raises
        raise ValueError(f"this is not a .npy file, or its header is damaged ({error})") from None
    if stored.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save an array of numbers")
    if min(shape, default=0) < 0 or math.prod(shape) * stored.itemsize != len(data) - file.tell():
        raise ValueError(f"its header says {shape} of {stored}, and {len(data) - file.tell():,} bytes follow")
    _check_size(math.prod(shape))
    is_opaque = stored.kind == "V" and not stored.names
    is_bits = dtype and dtype.is_float and dtype.itemsize == stored.itemsize and (is_opaque or stored.kind in "iu")
    if is_opaque and not is_bits:
        raise ValueError(f"it holds {stored.itemsize}-byte elements of no type, as numpy saves bf16; give the dtype")
    if not is_bits and from_numpy(stored.newbyteorder("=")) is None:
        raise ValueError(f"it holds {stored}, which is not an element type of a kernel")
    flat = np.frombuffer(data, stored, offset=file.tell()).astype(stored.newbyteorder("="))
    return (flat.view(dtype.dtype) if dtype and is_bits else flat).reshape(shape, order="F" if is_col_major else "C")


def _read_raw(data: bytes, dtype: DType | None, shape: Shape | None, pitch: int | None) -> Array:
    if dtype is None:
        raise ValueError("raw binary does not say what its elements are; give the dtype, and the shape")
    if len(data) % dtype.itemsize:
        raise ValueError(f"{len(data):,} bytes are not a whole number of {dtype} elements; was it cut short?")
    try:
        return _shaped(np.frombuffer(data, dtype.dtype).copy(), shape, pitch)
    except _WrongSize as error:
        size, spare = divmod(len(data), error.wanted)
        other = f"; {size}-byte elements would fit" * (not spare and size in (1, 2, 4, 8))
        raise ValueError(f"as {dtype}, in {len(data):,} bytes, {error}{other}") from None


class _WrongSize(ValueError):
    def __init__(self, count: int, shape: Shape, pitch: int) -> None:
        rows = math.prod(shape[:-1])
        self.wanted = rows * pitch
        padded = f" with a pitch of {pitch}" * (pitch != shape[-1])
        message = f"it has {count:,} elements, and {' x '.join(map(str, shape))}{padded} takes {self.wanted:,}"
        if rows > 1 and count % rows == 0 and count // rows >= shape[-1]:
            message += f"; a pitch of {count // rows} elements would fit"
        elif rows > 1 and count % pitch == 0:
            message += f"; {count // pitch:,} rows would fit"
        super().__init__(message)


def _shaped(array: Array, shape: Shape | None, pitch: int | None) -> Array:
    if shape is None or (shape == array.shape and pitch is None):
        return array
    if array.ndim == 2 and min(array.shape) > 1 and array.shape == shape[::-1] != shape:
        raise ValueError(
            f"it has {len(array)} rows of {array.shape[1]}, and the shape says {shape[0]} rows of {shape[1]}"
        )
    padding = 0 if pitch is None else pitch - shape[-1]
    known = math.prod(size for size in (*shape[:-1], shape[-1] + padding) if size > 0)
    shape = tuple(size if size > 0 else -(-array.size // known) for size in shape)
    rows, width = math.prod(shape[:-1]), shape[-1]
    missing = rows * (width + padding) - array.size
    if missing not in (0, padding):  # the last row may end with its data
        raise _WrongSize(array.size, shape, width + padding)
    _check_size(array.size + missing)
    flat = np.concatenate([array.ravel(), np.zeros(missing, array.dtype)]) if missing else array
    return flat.reshape(*shape[:-1], width + padding)[..., :width]
