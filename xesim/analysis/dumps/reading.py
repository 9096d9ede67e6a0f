"""`read_dump`: the choice of format, and the binary ones."""

from __future__ import annotations

import io
import logging
import math
import operator
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xesim.analysis.dumps.table import Shape
from xesim.analysis.dumps.text import Dump, read_text
from xesim.hardware.dtypes import (
    PACKED,
    Array,
    DType,
    DTypeLike,
    as_dtype,
    element_of,
    elements_in,
    from_numpy,
    int4,
    uint8,
)
from xesim.limits import MAX_BINARY_DUMP_BYTES, MAX_DUMP_ELEMS, MAX_TEXT_DUMP_BYTES

FORMATS = ("npy", "raw", "text", "hex")

_LOG = logging.getLogger("xesim.dumps")
_BY_SUFFIX = {".npy": "npy", ".bin": "raw", ".raw": "raw"} | dict.fromkeys((".txt", ".csv", ".tsv", ".log"), "text")
_ARCHIVES = (".npz", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".gz", ".zip", ".xlsx", ".xls")
_E5M2_HEADER = re.compile(rb"\A(.{10,12}\{'descr': )'<f1'", re.DOTALL)
"""numpy saves e5m2 under a name that it cannot read back."""
_BINARY = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f]|\A(?=[^0-9]*+\Z)[^\x80-\xff]*+.", re.DOTALL)
"""A control character; or no digit, and something that is not ASCII."""
_WIDE_TEXT = re.compile(rb"(?:\xff\xfe|\xfe\xff).{0,200}?(?:\0[\t-\r -~]){6}", re.DOTALL)
"""UTF-16 is full of zero bytes, and is no raw binary for that."""
_HEAD_BYTES = 4096
_IF_RAW = 'if it is raw binary, give the format "raw" and the dtype'
_MAX_NPY_HEADER_BYTES = 1 << 16
_MAX_BYTES = {
    "npy": MAX_BINARY_DUMP_BYTES + _MAX_NPY_HEADER_BYTES,
    "raw": MAX_BINARY_DUMP_BYTES,
    "text": MAX_TEXT_DUMP_BYTES,
    "hex": MAX_TEXT_DUMP_BYTES,
}


def read_dump(
    path: str | os.PathLike[str],
    dtype: DTypeLike = None,
    shape: int | Sequence[int] | None = None,
    pitch: int | None = None,
    *,
    format: str | None = None,
    decimal: str | None = None,
) -> Array:
    """Reads an array from a `.npy` file, from raw little-endian binary, or from text. Nothing is unpickled.

    Titles and footers that it skips are named in a warning of the logger "xesim.dumps".

    Args:
        dtype: Raw binary needs it. Text is rounded to it, and is otherwise int64 or fp64. A `.npy` file keeps its
            own type, unless it holds the bits of this float type as integers, as bf16 is often saved.
            A packed type is unpacked along the rows, and `shape` and `pitch` then count its elements.
        shape: The last size is the row's. One size may be -1. Raw binary without it is one row.
        pitch: The distance between rows in the file, in elements. The result is a view that keeps it.
        format: "npy", "raw", "text", or "hex" for text of bits without 0x. By default the suffix decides. A file
            with an unknown suffix is text, unless it plainly is not.
        decimal: The text's decimal mark, "." or ",", for a file in which 1,234 could be read either way.

    Raises:
        ValueError: With the file's name and the cause, if it cannot be read as asked.
    """
    dump = load_dump(Path(path), dtype, shape, pitch, format=format, decimal=decimal)
    for note in dump.notes:
        _LOG.warning("%s: %s", path, note)
    return dump.array


def load_dump(
    path: Path,
    dtype: DTypeLike,
    shape: int | Sequence[int] | None,
    pitch: int | None,
    *,
    format: str | None,
    decimal: str | None,
) -> Dump:
    """`read_dump`, which leaves it to the caller to say what was skipped."""
    element = None if dtype is None else as_dtype(dtype)
    sizes = None if shape is None else tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    chosen = format or format_of(path)
    try:
        _check_options(sizes, pitch, chosen, decimal)
        data = _read_bytes(path, chosen, element)
        if chosen == "raw":
            return Dump(_read_raw(data, element, sizes, pitch))
        if chosen == "npy":
            return Dump(_shaped(_elements(_read_npy(data, element), element), sizes, pitch))
        size = math.prod((*sizes[:-1], pitch or sizes[-1])) if sizes and -1 not in sizes else None
        size = size and size // elements_in(element or uint8)
        try:
            dump = read_text(data, element, decimal, size, is_hex=chosen == "hex")
        except ValueError as error:
            if _is_plainly_binary(data):
                raise ValueError(f"this is not text; {_IF_RAW}") from None
            is_guess = not format and path.suffix.lower() not in _BY_SUFFIX
            raise ValueError(f"{error}" + f" (it was read as text; {_IF_RAW})" * is_guess) from None
        return Dump(_shaped(_elements(dump.array, element), sizes, pitch), dump.notes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def format_of(path: Path) -> str:
    """The format in which a file is read by default: that of its suffix, or else raw only if it is plainly no text."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path}: this is a pipe or a device; save the dump to a file first")
    if path.suffix.lower() in _ARCHIVES:
        raise ValueError(f"{path}: {path.suffix} files are not read; save the array as .npy, raw binary or text")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    return _BY_SUFFIX.get(path.suffix.lower()) or ("raw" if _is_plainly_binary(head) else "text")


def _is_plainly_binary(data: bytes) -> bool:
    return bool(_BINARY.search(data[:_HEAD_BYTES])) and not _WIDE_TEXT.match(data)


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
        _check_size(size // dtype.itemsize * elements_in(dtype))
    return path.read_bytes()


def _check_size(elements: int) -> None:
    if elements > MAX_DUMP_ELEMS:
        raise ValueError(f"{elements:,} elements are more than the {MAX_DUMP_ELEMS:,} that are read")


def _elements(array: Array, dtype: DType | None) -> Array:
    """Unpacks bytes of a packed type. Bytes that were taken for one 4-bit element each must not hold more."""
    if dtype and dtype.kind == "packed" and array.dtype.kind in "iu" and array.itemsize == 1:
        _check_size(2 * array.size)
        halves = np.stack([array & 15, array >> 4 & 15], axis=-1)
        return halves.reshape(*array.shape[:-1], -1).view(element_of(dtype).dtype)
    if dtype in PACKED and array.dtype == dtype.dtype:
        stored = array.view(np.int8)
        if ((stored < (-8 if dtype is int4 else 0)) | (stored > 15)).any():
            raise ValueError(f"its bytes are not one {dtype} each; if they are two, give the dtype {PACKED[dtype]}")
    return array


def _read_npy(data: bytes, dtype: DType | None) -> Array:
    # The header is read apart, so that a pickle or a false size is refused before anything is allocated.
    file = io.BytesIO(_E5M2_HEADER.sub(rb"\1'|V1'", data, count=1))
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
    fits = dtype and dtype.itemsize == stored.itemsize
    is_bits = (
        dtype
        and fits
        and ((dtype.is_float and stored.kind in "iu") or (is_opaque and (dtype.is_float or dtype in PACKED)))
    )
    if is_opaque and not is_bits:
        such = "fp8" if stored.itemsize == 1 else "bf16"
        raise ValueError(f"it holds {stored.itemsize}-byte elements of no type, as numpy saves {such}; give the dtype")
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
        return _shaped(_elements(np.frombuffer(data, dtype.dtype).copy(), dtype), shape, pitch)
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
