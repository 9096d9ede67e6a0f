"""Reads the names of loads and of DPAS in sycl-tla, OpenCL C and vISA."""

from __future__ import annotations

import difflib
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xesim.hardware import dpas
from xesim.hardware.arch import DPAS_ROWS
from xesim.hardware.block2d import Block2d
from xesim.hardware.dtypes import ALL, PACKED, DType, as_dtype, element_of
from xesim.lanes.layout import LaneOrder

EXAMPLES = (
    "XE_LOAD_2D_VNNI<16, 32, 32, 16>",
    "XE_DPAS_TT<8, float, bfloat16_t>",
    "intel_sub_group_2d_block_read_16b_8r16x2c",
    "intel_sub_group_f16_f16_matrix_mad_k16",
)


class Copy(NamedTuple):
    name: str
    order: LaneOrder
    block: Block2d
    action: str


class Multiply(NamedTuple):
    name: str
    order: LaneOrder
    rows: int
    dtypes: dict[str, DType]
    """Of "a", "b", "c" and "d"."""


_TYPES = {
    **{each.numpy_name: as_dtype(each.numpy_name) for each in ALL},
    **{each.name: each for each in ALL},
    **{
        spelling: as_dtype(name)
        for name, spellings in {
            "fp64": "double f64",
            "fp32": "float f32 f",
            "tf32": "tfloat32",
            "fp16": "half f16 hf",
            "bf16": "bf",
            "e4m3": "float_e4m3 hf8",
            "e5m2": "float_e5m2 bf8",
            "e2m1": "float_e2m1",
            "e8m0": "float_ue8m0",
            "int32": "int s32 i32 d",
            "uint32": "unsigned unsignedint uint u32 ud",
            "int16": "short",
            "uint16": "unsignedshort ushort",
            "int8": "char signedchar s8 i8",
            "uint8": "unsignedchar uchar u8",
            "int4": "s4 i4 integer_subbyte_4_true",
            "uint4": "u4 integer_subbyte_4_false",
        }.items()
        for spelling in spellings.split()
    },
}


def element_type(name: str) -> DType:
    """By its name in xesim, numpy, C++ or sycl-tla."""
    plain = "".join(name.rpartition("::")[2].lower().split()).removesuffix("_t")
    if plain not in _TYPES:
        names = ", ".join(each.name for each in ALL)
        raise ValueError(f"{reprlib.repr(name)} is not an element type; use one of {names}")
    return _TYPES[plain]


def _legacy_copies() -> Iterator[tuple[str, Block2d]]:
    """sycl-tla's older atoms, each with the builtin that it calls. A name gives the rows and columns in memory."""
    every, short, tall = (1, 2, 4, 8, 16, 32), (1, 2, 4, 8), (16, 32)
    # The type and its bytes, the kind, the heights, the widths, the bytes of the builtin's element, its widest block.
    for prefix, size, kind, heights, widths, unit, widest in (
        ("U8", 1, "LD_N", (1,), (16,), 1, 16),
        ("U8", 1, "LD_N", (8,), (32,), 1, 16),
        ("Packed_U8", 1, "LD_N", every, (32, 64), 1, 32),
        ("U16", 2, "LD_N", every, (16, 32), 2, 16),
        ("Packed_U16", 2, "LD_N", tall, (32,), 4, 16),
        ("U32", 4, "LD_N", every, (16,), 4, 16),
        ("TF32", 4, "LD_N", every, (8, 16), 4, 8),
        ("U8", 1, "LD_V", (32,), (16, 32, 64), 1, 16),
        ("U16", 2, "LD_V", tall, (16, 32), 2, 16),
        ("U16", 2, "LD_T", (16,), (8, 16), 4, 8),
        ("U32", 4, "LD_T", (16,), short, 4, 8),
        ("TF32", 4, "LD_T", (8,), (8,), 4, 8),
        ("U64", 8, "LD_T", (8,), (1, 2, 4), 8, 4),
        ("U8", 1, "ST_N", short, (16,), 1, 16),
        ("U16", 2, "ST_N", short, (16,), 2, 16),
        ("U32", 4, "ST_N", short, (16,), 4, 16),
    ):
        for height in heights:
            for width in widths:
                block_width = min(units := width * size // unit, widest)
                block = Block2d(unit, block_width, height, units // block_width, kind == "LD_T", kind == "LD_V")
                yield f"XE_2D_{prefix}x{height}x{width}_{kind}", block


LEGACY_COPIES = dict(_legacy_copies())
_COPY_PARAMETERS = {
    "XE_LOAD_2D": "<Bits, Height, Width, BlockWidth = Width>",
    "XE_LOAD_2D_VNNI": "<Bits, Height, Width, BlockWidth = Width>",
    "XE_LOAD_2D_TRANSPOSE": "<Bits, Height, Width>",
    "XE_STORE_2D": "<Bits, Height, Width>",
}
_DPAS_PARAMETERS = "<M, TypeD, TypeA, TypeB = TypeA, TypeC = TypeD>"


def _number(text: str) -> int:
    if not (match := re.fullmatch(r"\s*(?:\(int\)|_)?(\d{1,6})[uUlL]*\s*", text)):
        raise ValueError(f"{reprlib.repr(text.strip())} is not a number; put a size, or a type's bits, in its place")
    return int(match[1])


def _copy(name: str, order: LaneOrder, action: str, bits: int, *shape: int, transpose: bool, vnni: bool) -> Copy:
    """`shape` is the width and height of a block, and the number of blocks."""
    if bits not in (8, 16, 32, 64):
        raise ValueError(f"{name} has elements of {bits} bits; a message has 8, 16, 32 or 64, which a type may divide")
    width, height, blocks = shape
    return Copy(name, order, Block2d(bits // 8, width, height, blocks, transpose, vnni), action)


def _copy_atom(match: re.Match[str]) -> Copy:
    atom, parameters = match[1].upper(), match[2].split(",")
    if not 3 <= len(parameters) <= _COPY_PARAMETERS[atom].count(",") + 1:
        raise ValueError(f"{atom} takes {_COPY_PARAMETERS[atom]}, and {len(parameters)} parameters are given")
    bits, height, width, *rest = sizes = list(map(_number, parameters))
    name, block_width = f"{atom}<{', '.join(map(str, sizes))}>", rest[0] if rest else width
    if not block_width or width % block_width:
        raise ValueError(f"in {name}, Width must be a multiple of BlockWidth, and neither may be 0")
    action, shape = "store" if "STORE" in atom else "load", (block_width, height, width // block_width)
    return _copy(name, LaneOrder.registers, action, bits, *shape, transpose="TRANSPOSE" in atom, vnni="VNNI" in atom)


def _legacy_copy_atom(match: re.Match[str]) -> Copy:
    for name, block in LEGACY_COPIES.items():
        if name.lower() == match[0].lower():
            return Copy(name, LaneOrder.builtin, block, "store" if "_ST_" in name else "load")
    raise ValueError(
        f"{reprlib.repr(match[0])} is not among the legacy atoms that xesim knows, such as XE_2D_U16x8x16_LD_N. "
        f"If sycl-tla has it, name the builtin that it calls, as in {EXAMPLES[2]}"
    )


def _copy_builtin(match: re.Match[str]) -> Copy:
    verb, (bits, height, width, blocks) = match[1].lower(), map(_number, match.groups()[1:])
    name = f"intel_sub_group_2d_block_{verb}_{bits}b_{height}r{width}x{blocks}c"
    kind = {"transpose": verb == "read_transpose", "vnni": verb == "read_transform"}
    return _copy(name, LaneOrder.builtin, "store" if verb == "write" else "load", bits, width, height, blocks, **kind)


def _copy_instruction(match: re.Match[str]) -> Copy:
    bits, blocks, width, height = (_number(each or "1") for each in match.groups()[:4])
    action = "store" if "lsc_store" in match.string else "load"
    kind = {"transpose": match[5].lower() == "t", "vnni": match[6].lower() == "t"}
    return _copy(match[0].lower(), LaneOrder.registers, action, bits, width, height, blocks, **kind)


def _prefetch(match: re.Match[str]) -> Copy:
    raise ValueError("a prefetch brings nothing into registers, so no lane holds its elements; name the load")


def _multiply(name: str, order: LaneOrder, rows: int, d: DType, a: DType, b: DType, c: DType) -> Multiply:
    if not 1 <= rows <= DPAS_ROWS:
        raise ValueError(f"a DPAS has from 1 to {DPAS_ROWS} rows, and {name} has {rows}")
    if not dpas.multiplies(factor := PACKED.get(a, a), PACKED.get(b, b)):
        raise ValueError(f"DPAS does not multiply {a} by {b}")
    if wrong := {c, d} - set(sums := dpas.accumulators_for(factor)):
        raise ValueError(f"products of {a} are summed in {' or '.join(map(str, sums))}, not in {wrong.pop()}")
    return Multiply(name, order, rows, {"a": element_of(a), "b": element_of(b), "c": c, "d": d})


def _mma_atom(match: re.Match[str]) -> Multiply:
    rows, *types = (each.rpartition("::")[2].strip() for each in match[1].split(","))
    if not 2 <= len(types) <= 4:
        raise ValueError(f"XE_DPAS_TT takes {_DPAS_PARAMETERS}, and {len(types) + 1} parameters are given")
    d, a, *rest = dtypes = list(map(element_type, types))
    b, c = [*rest, *(a, d)[len(rest) :]]
    name = f"XE_DPAS_TT<{', '.join(map(str, [_number(rows), *dtypes]))}>"
    return _multiply(name, LaneOrder.registers, _number(rows), d, a, b, c)


def _legacy_mma_atom(match: re.Match[str]) -> Multiply:
    d, a, b, c = map(element_type, match.groups()[2:])
    name = match[0].upper().replace("X", "x").replace("xE", "XE")
    return _with_depth(_multiply(name, LaneOrder.builtin, _number(match[1]), d, a, b, c), _number(match[2]))


def _mma_builtin(match: re.Match[str]) -> Multiply:
    a, b = element_type(match[1]), element_type(match[2])
    total = dpas.accumulators_for(a)[0]
    name = f"intel_sub_group_{match[0].lower()}"
    return _with_depth(_multiply(name, LaneOrder.builtin, DPAS_ROWS, total, a, b, total), _number(match[3]))


def _with_depth(product: Multiply, stated: int) -> Multiply:
    a, b = product.dtypes["a"], product.dtypes["b"]
    if stated != (depth := dpas.depth_for(a.bits, b.bits)):
        raise ValueError(f"K is {depth} for {a} by {b}, and {product.name} says {stated}")
    return product


_LEGACY_TYPE = r"((?:BF|TF|F|S|U)\d{1,2})"
_READERS: dict[str, Callable[[re.Match[str]], Copy | Multiply]] = {
    rf"\b({'|'.join(_COPY_PARAMETERS)})\s*[<(]([^<>]*)[>)]": _copy_atom,
    r"\bXE_2D_\w+": _legacy_copy_atom,
    r"2d_block_(read|read_transform|read_transpose|write)_(\d+)b_(\d+)r(\d+)x(\d+)c\b": _copy_builtin,
    r"\bXE_PREFETCH_2D|2d_block_prefetch|%null:d\d": _prefetch,
    r"\bd(\d+)\.(?:(\d+)x)?(\d+)x(\d+)([nt])([nt])\b": _copy_instruction,
    r"\bXE_DPAS_TT\s*[<(]([^<>]*)[>)]": _mma_atom,
    rf"\bXE_(\d+)x16x(\d+)_{_LEGACY_TYPE * 4}_TT\b": _legacy_mma_atom,
    r"(?<![a-z\d])([a-z\d]{2,4})_([a-z\d]{2,4})_matrix_mad_k(\d+)\b": _mma_builtin,
}
_SUBBYTE = re.compile(r"integer_subbyte\s*<\s*4\s*(?:,\s*(true|false)\s*)?>")


def read_name(text: str) -> Copy | Multiply:
    """The first name in some text, which may be a line of source or of a compiler's error."""
    text = _SUBBYTE.sub(lambda match: f"integer_subbyte_4_{match[1] or 'true'}", text)
    found = [(match, read) for each, read in _READERS.items() if (match := re.search(each, text, re.IGNORECASE))]
    if not found:
        raise ValueError(f"{reprlib.repr(text.strip())} is no 2D load or DPAS that xesim knows. {_suggestion(text)}")
    match, read = min(found, key=lambda each: each[0].start())
    return read(match)


def _suggestion(text: str) -> str:
    forms = {name: name + parameters for name, parameters in _COPY_PARAMETERS.items()}
    forms |= {"XE_DPAS_TT": f"XE_DPAS_TT{_DPAS_PARAMETERS}"}
    forms |= {each.upper(): each for each in (*EXAMPLES[2:], "XE_8x16x16_F32BF16BF16F32_TT", "XE_2D_U16x8x16_LD_N")}
    forms |= {"TTIG": "#ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, ...}>"}
    if "dot_op" in text:
        return "Paste the line that defines its parent, #ttig.dpas<{...}>, as well"
    for word in re.findall(r"\w+", text[:200].upper()):
        if close := difflib.get_close_matches(word, forms, 1):
            return f"The nearest form is {forms[close[0]]}"
    return f"Names look like {', '.join(EXAMPLES)}, or Triton's #ttig.dpas<{{...}}>"
