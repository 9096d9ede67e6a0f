"""Rows of numbers in text."""

from __future__ import annotations

import codecs
import csv
import itertools
import json
import re
from collections.abc import Iterator

import attrs
import numpy as np

from xesim.hardware.dtypes import UNSIGNED, Array, DType, fp64, int64, uint64
from xesim.limits import MAX_DUMP_LINE_CHARS, MAX_DUMP_LINES

_LINE = re.compile(r"^.*", re.MULTILINE)
_WORD = re.compile(r'[^\s,;"]+')
_COMMENT = re.compile(r"(?<!\S)#(?![A-Z/0]+[!?]|N/A).*|//.*")
"""Neither MSVC's 1.#INF nor a spreadsheet's #DIV/0! starts one."""
_GROUPING_SPACE = re.compile(r"(?<=\d)[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}](?=\d{3}(?!\d))")
_PUNCTUATION = str.maketrans({"\N{MINUS SIGN}": "-", "\x1a": None} | dict.fromkeys("[]{}", " "))
_LABEL = re.compile(r"^[^:]*:(?=\s*[-+.\dnNiI\[{])")
_STARTS_AS_NUMBER = re.compile(r"[-+]?([.,]?\d|(nan|inf)(inity)?\b)", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")}
_C_SPELLINGS = (
    (re.compile(r"nan\(\w*\)$|1\.#(ind|[qs]nan)\d*$"), "nan"),
    (re.compile(r"1\.#inf\d*$"), "inf"),
    (re.compile(r"(?<=[\d.])[ful]+$"), ""),
)
_HEX = re.compile(r"[-+]?0x[0-9a-f]+")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SHOWN_CHARACTERS = 40
_ROWS_PER_BATCH = 4096
_USE_BINARY = "save the array as .npy or raw binary"

Line = tuple[int, str]
"""With its number."""


def read_text(data: bytes, dtype: DType | None, decimal: str | None) -> Array:
    """A matrix; or a vector, if each line has one number or there is one line."""
    text = data.decode(json.detect_encoding(data), errors="replace")  # PowerShell's > writes UTF-16
    if "\0" in text or (b"\0" in data and not data.startswith(_WIDE_MARKS)):
        raise ValueError("this is not text; if it is raw binary, say so with the format, dtype and shape")
    table = _Table.within(text.replace("\r\n", "\n").replace("\r", "\n"))
    separator = _separator(next(iter(table))[1], decimal)
    rows = _rows(table, separator, dtype, decimal or _decimal_mark(table, separator))
    batches = iter(lambda: list(itertools.islice(rows, _ROWS_PER_BATCH)), [])  # an array for each row takes 120 bytes
    matrix = np.concatenate([np.array(batch) for batch in batches])
    return matrix.ravel() if 1 in matrix.shape else matrix


def _rows(table: _Table, separator: str | None, dtype: DType | None, decimal: str) -> Iterator[Array]:
    width = None
    for number, line in table:
        row = _row(number, _fields(line, separator), dtype, decimal)
        width = width or len(row)
        if len(row) != width:
            counted = f"{len(row)} number{'s' * (len(row) != 1)}"
            raise ValueError(f"line {number} has {counted}, and line {table.first_number} has {width}")
        yield row


@attrs.frozen
class _Table:
    """The lines from the first that is mostly numbers to the last. Titles, headings and verdicts lie outside."""

    text: str
    first_number: int

    @classmethod
    def within(cls, text: str) -> _Table:
        if (count := text.count("\n")) > MAX_DUMP_LINES:
            raise ValueError(f"{count:,} lines are more than the {MAX_DUMP_LINES:,} that are read; {_USE_BINARY}")
        start = next((line.start() for line in _LINE.finditer(text) if _is_data(line[0])), None)
        if start is None:
            raise ValueError("no line is a row of numbers")
        end = len(text)
        while not _is_data(text[(before := text.rfind("\n", 0, end)) + 1 : end]):
            end = before
        return cls(text[start:end], text.count("\n", 0, start) + 1)

    def __iter__(self) -> Iterator[Line]:
        for number, match in enumerate(_LINE.finditer(self.text), self.first_number):
            if (line := _cleaned(match[0])).strip(',;" \t'):
                yield number, line


def _cleaned(line: str) -> str:
    """Without its comment, label and brackets."""
    if len(line) > MAX_DUMP_LINE_CHARS:
        raise ValueError(
            f"a line has {len(line):,} characters, more than the {MAX_DUMP_LINE_CHARS:,} that are read; {_USE_BINARY}"
        )
    if "#" in line or "/" in line:
        line = _COMMENT.sub("", line)
    if not line.isascii():
        line = _GROUPING_SPACE.sub("", line)
    return _LABEL.sub("", line).translate(_PUNCTUATION).strip(" \N{NO-BREAK SPACE}").rstrip()


def _is_data(line: str) -> bool:
    are_numbers = (bool(_STARTS_AS_NUMBER.match(word[0])) for word in _WORD.finditer(_cleaned(line)))
    return next(are_numbers, False) or sum(1 if each else -1 for each in are_numbers) > 1


def _separator(first: str, decimal: str | None) -> str | None:
    """As the first line has it. None stands for white space."""
    line = _QUOTED.sub("0", first).strip().rstrip(",;")
    if ";" in line:
        return ";"
    if "," not in line:
        return None
    if '"' in first:
        return ","
    words = line.split()
    is_comma_spaced = any(word.endswith(",") or word.startswith(",") for word in words)
    return "," if decimal != "," and (is_comma_spaced or len(words) == 1) else None


def _fields(line: str, separator: str | None) -> list[str]:
    line = line.rstrip(",; \t")
    if separator is None and "\t\t" in line.lstrip("\t"):
        separator = "\t"  # a spreadsheet's empty cell
    if '"' in line and separator:
        try:
            return next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            raise ValueError(f"the line {_shown(line)} has a field that is far too long for a number") from None
    return line.replace('"', "").lstrip("\t").split(separator)


def _decimal_mark(table: _Table, separator: str | None) -> str:
    """A comma inside a number is the decimal mark, unless it may be grouping thousands."""
    doubtful = None
    sign = '"' if separator == "," else ","
    for number, line in table if sign in table.text else ():
        if sign in line:
            for field in (each.strip() for each in _fields(line, separator) if "," in each):
                if not _GROUPED["."].fullmatch(field):
                    return ","
                if "." in field or field.count(",") > 1:
                    return "."
                doubtful = doubtful or (number, field)
    if doubtful and not any("." in line for _, line in table):
        raise ValueError(
            f"line {doubtful[0]}: the comma in {doubtful[1]} may be a decimal mark or may group thousands; "
            "give the decimal mark"
        )
    return "."


def _row(number: int, fields: list[str], dtype: DType | None, decimal: str) -> Array:
    whole = uint64 if dtype is uint64 else int64
    row = _plain_row(fields, (fp64,) if dtype and dtype.is_float else (whole, fp64)) if decimal == "." else None
    if row is None:
        values = []
        for column, field in enumerate(fields, 1):
            try:
                values.append(_number(field.strip().lower(), dtype, decimal))
            except ValueError as error:
                raise ValueError(f"line {number}, number {column}: {_shown(field)} {error}") from None
        row = _plain_row(list(map(str, values)), (whole, fp64))
        assert row is not None
    if dtype is None:
        return row
    with np.errstate(all="ignore"):
        narrowed = row.astype(dtype.dtype)
        is_lost = np.isfinite(row) & ~np.isfinite(narrowed) if dtype.is_float else narrowed != row
    if is_lost.any():
        column = int(is_lost.argmax())
        raise ValueError(f"line {number}, number {column + 1}: {dtype} cannot hold {_shown(fields[column])}")
    return narrowed


def _plain_row(fields: list[str], types: tuple[DType, ...]) -> Array | None:
    """The row in the first of these types that reads it."""
    for dtype in types:
        try:
            return np.array(fields, dtype.dtype)
        except (ValueError, OverflowError):
            continue
    return None


def _number(field: str, dtype: DType | None, decimal: str) -> int | float:
    """One number, spelled as C, C++ or a spreadsheet might. The error finishes a sentence about it."""
    if not field:
        raise ValueError("is empty")
    if _HEX.fullmatch(field):
        return _from_bits(int(field, 16), dtype)
    if _GROUPED[decimal].fullmatch(field):
        field = field.replace("," if decimal == "." else ".", "")
    elif decimal == "," and "." in field:
        raise ValueError("has a decimal point, and other numbers have a decimal comma")
    for spelling, plain in _C_SPELLINGS:
        field = spelling.sub(plain, field)
    for parse in (int, float.fromhex if "0x" in field else float):
        try:
            return parse(field.replace(decimal, "."))
        except (ValueError, OverflowError):
            continue
    raise ValueError("marks where the printer left numbers out" if "..." in field else "is not a number")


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


def _shown(field: str) -> str:
    field = field.strip()
    return repr(field[:_SHOWN_CHARACTERS]) + "..." * (len(field) > _SHOWN_CHARACTERS)
