"""Numbers as C, C++, Python and spreadsheets spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from xesim.analysis.dumps.table import Row, shown
from xesim.hardware.dtypes import UNSIGNED, Array, DType, e2m1, fp64, int64, uint64

NUMBER = (
    r"[-+]?(?:0x[0-9a-f.]++(?:p[-+]?\d++)?[ful]*+|1\.#\w++|(?:\d[\d_.]*+|\.\d++)(?:e[-+]?\d++)?[ful]*+"
    r"|nan(?:\(\w*+\))?|inf(?:inity)?|#?n/?a|none|null|\.\.\.)"
)
"""A pattern for what stands in an element's place, in any case. Some of it is then refused, with the reason."""

_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")}
_SPELLINGS = (
    (re.compile(r"nan\(\w*\)$|1\.#(ind|[qs]nan)\d*$|^na$"), "nan"),
    (re.compile(r"1\.#inf\d*$"), "inf"),
    (re.compile(r"^([-+]?(?:0x[^p]*+p[-+]?\d++|(?!0x)[-+\d.,e]++))[ful]+$"), r"\1"),
    (re.compile(r"^true$"), "1"),
    (re.compile(r"^false$"), "0"),
)
_HEX = re.compile(r"([-+]?0x[0-9a-f]+)[ul]*")
_BARE_HEX = re.compile(r"([0-9a-f]+)[ul]*")
_RUN_TOGETHER = re.compile(r"-?\d[\d.]*+(?:-\d[\d.]*+)++|-?\d++(?:\.\d++){2,}+")
_SHORT_FLOAT = re.compile(r"[1-9]\d*e[1-9]\d*")


def bits_pattern(dtype: DType) -> str:
    """A pattern for an element as `%04x` and its like print it."""
    return rf"[0-9a-f]{{{2 * dtype.itemsize}}}"


def are_bits(rows: Iterable[Row], dtype: DType) -> bool | None:
    """Whether the fields are hexadecimal without 0x. None if they have its width, but could all be decimal."""
    bits, is_telling, doubtful = re.compile(bits_pattern(dtype) + "|0"), False, None
    for number, fields in rows:
        for field in (each.strip().lower() for each in fields):
            if not bits.fullmatch(field):
                return False
            if _SHORT_FLOAT.fullmatch(field) and dtype.is_float:
                doubtful = doubtful or (number, field)
            else:
                is_telling |= not field.isdigit() or (dtype.is_float and field != "0" and field[0] == "0")
    if doubtful and not is_telling:
        raise ValueError(
            f"line {doubtful[0]}: {doubtful[1]} may be a number or the bits of one; "
            'give the format "hex" if it is bits, or else write it with a decimal point'
        )
    return is_telling or None


def decimal_mark(rows: Iterable[Row]) -> str:
    """A comma inside a number is the decimal mark, unless it may be grouping thousands."""
    doubtful, has_point = None, False
    for number, fields in rows:
        for field in fields:
            has_point |= "." in field
            if "," in field:
                if not _GROUPED["."].fullmatch(field := field.strip()):
                    return ","
                if "." in field or field.count(",") > 1:
                    return "."
                doubtful = doubtful or (number, field)
    if doubtful and not has_point:
        raise ValueError(
            f"line {doubtful[0]}: the comma in {doubtful[1]} may be a decimal mark or may group thousands; "
            "give the decimal mark"
        )
    return "."


def refuse_grouping_points(rows: Iterable[Row]) -> None:
    """Among integers, 6.000 may be six thousand, unless some other number shows that the point is a decimal mark."""
    doubtful, has_integers = None, False
    for number, fields in rows:
        for field in map(str.strip, fields):
            if "." not in field:
                has_integers |= field.lstrip("-").isdigit()
            elif "," in field or not _GROUPED[","].fullmatch(field):
                return
            else:
                doubtful = doubtful or (number, field)
    if doubtful and has_integers:
        raise ValueError(
            f"line {doubtful[0]}: the point in {doubtful[1]} may be a decimal mark or may group thousands; "
            "give the decimal mark"
        )


def read_row(number: int, fields: list[str], dtype: DType | None, decimal: str, *, is_hex: bool) -> Array:
    """The row on this line, in `dtype` if there is one."""
    whole = uint64 if dtype is uint64 else int64
    is_plain = decimal == "." and not is_hex
    row = _plain_row(fields, (fp64,) if dtype and dtype.is_float else (whole, fp64)) if is_plain else None
    if row is None:
        values = []
        for column, field in enumerate(fields, 1):
            try:
                values.append(_number(field.strip().lower(), dtype, decimal, is_hex))
            except ValueError as error:
                raise ValueError(f"line {number}, number {column}: {shown(field)} {error}") from None
        row = _plain_row(list(map(str, values)), (whole, fp64))
        assert row is not None
    if dtype is None:
        return row
    with np.errstate(all="ignore"):
        narrowed = row.astype(dtype.dtype)
        is_lost = np.isfinite(row) & ~np.isfinite(narrowed) if dtype.is_float else narrowed != row
        if dtype is e2m1:  # which saturates, where the others overflow
            is_lost = ~(np.abs(row) < dtype.largest + 1)
    if is_lost.any():
        column = int(is_lost.argmax())
        raise ValueError(f"line {number}, number {column + 1}: {dtype} cannot hold {shown(fields[column])}")
    return narrowed


def _plain_row(fields: list[str], types: tuple[DType, ...]) -> Array | None:
    """The row in the first of these types that reads it."""
    for dtype in types:
        try:
            return np.array(fields, dtype.dtype)
        except (ValueError, OverflowError):
            continue
    return None


def _number(field: str, dtype: DType | None, decimal: str, is_hex: bool) -> int | float:
    """One number. The error finishes a sentence about it."""
    if not field:
        raise ValueError("is empty; write nan there if it is a NaN")
    if match := _HEX.fullmatch(field) or (is_hex and _BARE_HEX.fullmatch(field)):
        return _from_bits(int(match[1], 16), dtype)
    if is_hex:
        raise ValueError("is not hexadecimal")
    if _GROUPED[decimal].fullmatch(field):
        field = field.replace("," if decimal == "." else ".", "")
    elif decimal == "," and "." in field:
        raise ValueError("has a decimal point, and other numbers have a decimal comma")
    for spelling, plain in _SPELLINGS:
        field = spelling.sub(plain, field)
    for parse in (int, float.fromhex if "0x" in field else float):
        try:
            return parse(field.replace(decimal, "."))
        except (ValueError, OverflowError):
            continue
    if "..." in field:
        raise ValueError(
            "marks where the printer left numbers out; print them all, after "
            'np.set_printoptions(threshold=sys.maxsize) or torch.set_printoptions(profile="full"), or save a .npy file'
        )
    if _RUN_TOGETHER.fullmatch(field):
        raise ValueError("is not a number; if it is several that ran together, print a space after each")
    advice = '; if the file holds bits in hexadecimal, give the dtype and the format "hex"'
    raise ValueError("is not a number" + advice * bool(len(field) > 1 and _BARE_HEX.fullmatch(field)))


def _from_bits(bits: int, dtype: DType | None) -> int | float:
    """A hexadecimal integer is an element's bits, if the type is known."""
    if bits.bit_length() > 64:
        raise ValueError("has more than 64 bits")
    if dtype is None or (bits < 0 and not dtype.is_float):
        return bits
    if not 0 <= bits < 1 << dtype.bits:
        raise ValueError(f"is not the {dtype.bits} bits of a {dtype}")
    value = np.array(bits, UNSIGNED[dtype.itemsize].dtype).view(dtype.dtype)
    return float(value) if dtype.is_float else int(value)
