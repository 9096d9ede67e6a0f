"""The rules that a message breaks by its shape alone, wherever it is sent."""

from __future__ import annotations

from collections.abc import Iterator

from xesim.hardware import block2d
from xesim.hardware.arch import Arch
from xesim.hardware.block2d import Block2d, Descriptor
from xesim.hardware.choices import AtomicOp, MemSpace
from xesim.hardware.dpas import MX_FACTORS
from xesim.hardware.dtypes import DType, element_of, tf32
from xesim.hardware.findings import Finding
from xesim.hardware.layouts import is_power_of_two, next_power_of_two, vnni_rows
from xesim.hardware.rules import RULES, Breach, findings_on
from xesim.hardware.surface_checks import surface_breaches, surface_faults

_UNITS = (1, 2, 4, 8)
_ARRAY_LENGTHS = {1: (1, 2, 4), 2: (1, 2, 4), 4: (1, 2), 8: (1,)}
_MAX_LOAD_BYTES, _MAX_STORE_BYTES = 2048, 512
_BLOCK_1D_UNITS = (1, 2, 3, 4, 8, 16, 32, 64)
_LANE_UNITS = (1, 2, 3, 4, 8)
_MAX_LANES = 32


def check_descriptor(fields: Descriptor, block: Block2d, action: str, space: MemSpace, arch: Arch) -> list[Finding]:
    """All that can be said of a 2D message with no memory behind it."""
    numbers = (fields.base, fields.width_bytes, fields.height, fields.pitch_bytes, fields.x, block.elem_bytes)
    breaches = list(block_2d_breaches(block, action, space, arch))
    if block.elem_bytes in _UNITS:
        breaches += surface_breaches(surface_faults(*numbers, block.transpose), arch, *numbers)
    findings = findings_on(arch, breaches, block=(fields, block.elem_bytes))
    explained = {rule for each in findings for rule in RULES[each.rule].explains}
    return [each for each in findings if each.rule not in explained]


def block_2d_breaches(block: Block2d, action: str, space: MemSpace, arch: Arch) -> Iterator[Breach]:
    unit, width, height, blocks = block.elem_bytes, block.width, block.height, block.array_len
    shape, nbytes = f"{width} wide and {height} high", unit * width * height * blocks
    yield Breach("block2d-available", f"{arch} has no 2D block messages")
    if space is MemSpace.local:
        yield Breach("block2d-global-only", "a 2D block message is sent to SLM")
    if unit not in _UNITS:
        yield Breach("block2d-element-size", f"the unit has {unit} bytes")
        return
    if width * unit % 4:
        yield Breach("block2d-block-width-multiple", f"a row of the block has {width * unit} bytes")
    row_bytes, may_be_wide = width * unit * blocks, action == "prefetch" and arch.has_wide_prefetches
    is_wide = may_be_wide and row_bytes == block2d.WIDE_PREFETCH_ROW_BYTES
    if row_bytes > block2d.MAX_ROW_BYTES and not is_wide:
        message = f"the message spans {row_bytes} bytes of a row, and 64 is the limit"
        yield Breach("block2d-row-bytes", message + ", unless it spans exactly 256" * may_be_wide)
    is_store = action == "store"
    name, tallest, largest = (
        ("store", block2d.MAX_STORE_HEIGHT, _MAX_STORE_BYTES)
        if is_store
        else ("load", block2d.MAX_LOAD_HEIGHT, _MAX_LOAD_BYTES)
    )
    if height > tallest:
        hint = "Such a load was seen to return all zeros. " * (action == "load")
        hint += f"Use {-(-height // tallest)} messages of at most {tallest} rows."
        yield Breach(f"block2d-{name}-height", f"{height} rows are asked for, and {tallest} is the limit", hint)
    if nbytes > largest and not is_wide:
        yield Breach(f"block2d-{name}-bytes", f"the message moves {nbytes} bytes, and {largest} is the limit")
    lengths = (1,) if is_store else _ARRAY_LENGTHS[1 if is_wide else unit]
    if blocks not in lengths:
        hint = f"Use several messages, with {' or '.join(map(str, lengths))} to each." * (not is_store)
        message = f"the {action} has {blocks} blocks of d{8 * unit}"
        yield Breach(f"block2d-{'store-' * is_store}array-length", message, hint)
    if action != "load" and (block.transpose or block.vnni):
        yield Breach("block2d-store-plain", f"a {action} is asked to {'transpose' if block.transpose else 'pack'}")
    elif block.transpose and block.vnni:
        yield Breach("block2d-transpose-xor-vnni", "the load is asked both to transpose and to pack")
    elif block.transpose and unit < 4:
        yield Breach("block2d-transpose-element", f"a transposed load has units of {unit} bytes")
    elif block.transpose:
        yield from _transpose_breaches(block, shape, arch)
    elif block.vnni and unit > 2:
        yield Breach("block2d-vnni-element", f"a VNNI load has units of {unit} bytes")
    elif block.vnni and (width > arch.max_vnni_width or height < vnni_rows(unit)):
        hint = f"Use blocks {min(width, arch.max_vnni_width)} wide and {max(height, vnni_rows(unit))} high."
        yield Breach("block2d-vnni-shape", f"a VNNI block of d{8 * unit} is {shape}", hint)
    elif block.vnni and height % vnni_rows(unit):
        yield Breach("block2d-vnni-height-multiple", f"{height} rows are not whole groups of {vnni_rows(unit)}")
    yield from _padding_breaches(block, action)


def _transpose_breaches(block: Block2d, shape: str, arch: Arch) -> Iterator[Breach]:
    row_bytes = block2d.MAX_ROW_BYTES if arch.has_wide_transposes else block2d.MAX_TRANSPOSED_ROW_BYTES
    widest = row_bytes // block.elem_bytes
    fits, legal = block.width <= widest, f"at most {widest} wide"
    if block.elem_bytes == 8:
        fits = fits and is_power_of_two(block.width) and block.height == 8
        legal = f"{'1, 2, 4 or 8' if arch.has_wide_transposes else '1, 2 or 4'} wide and 8 high"
    if block.array_len > 1 or not fits:
        message = f"a transposed load of d{8 * block.elem_bytes} has {block.array_len} x {shape}"
        yield Breach("block2d-transpose-shape", message, f"Use several messages, each of one block that is {legal}.")


def _padding_breaches(block: Block2d, action: str) -> Iterator[Breach]:
    if not is_power_of_two(block.width) or (block.transpose and not is_power_of_two(block.height)):
        yield Breach("block2d-pow2-row", f"the block is {block.width} wide and {block.height} high")
    if action == "prefetch" or block.transpose:
        return
    image, dense = (block.elem_bytes * count for count in (block.register_elems, block.register_index.size))
    sizes = f"the registers hold {image} bytes and not {dense}"
    if block.height > 1 and not is_power_of_two(block.width):
        pitch = next_power_of_two(block.width)
        yield Breach("block2d-register-padding", f"rows of {block.width} are padded to {pitch} elements, so {sizes}")
    elif block.array_len > 1 and image > dense:
        yield Breach("block2d-register-padding", f"each block is padded to whole registers, so {sizes}")


def block_1d_breaches(unit: int, count: int, arch: Arch) -> Iterator[Breach]:
    nbytes = unit * count
    if unit < 4:
        yield Breach("block1d-element-size", f"the block has {nbytes} bytes, which is not whole dwords")
    if count not in _BLOCK_1D_UNITS:
        yield Breach("block1d-vector-size", f"the block has {count} units of {unit} bytes")
    if nbytes > arch.max_block_1d_bytes:
        yield Breach(
            "block1d-max-bytes", f"the block has {nbytes} bytes, and the limit on {arch} is {arch.max_block_1d_bytes}"
        )


def lane_breaches(unit: int, lanes: int, vector: int) -> Iterator[Breach]:
    if lanes > _MAX_LANES or not is_power_of_two(lanes):
        mend = f"Round up to {next_power_of_two(lanes)} and mask with pred, or use several messages."
        if lanes > _MAX_LANES:
            mend = f"Use several messages, each of a power of two lanes up to {_MAX_LANES}."
        hint = f"ESIMD would split it and XeTLA refuses it. {mend}"
        yield Breach("scatter-lane-count", f"the message has {lanes} lanes", hint)
    if vector not in _LANE_UNITS:
        severity = "warning" if vector in _BLOCK_1D_UNITS else None
        yield Breach("scatter-vector-size", f"each lane moves {vector} units", "", severity)  # type: ignore[arg-type]
    if vector > 1 and unit < 4:
        yield Breach("scatter-narrow-element", f"each lane moves {vector} units of {unit} bytes")


def dpas_breaches(columns: int, factor: DType, is_scaled: bool, arch: Arch) -> Iterator[Breach]:
    if columns != arch.dpas_n:
        yield Breach("dpas-n", f"the blocks of B are {columns} wide, and {arch} takes {arch.dpas_n}")
    if factor is tf32:
        yield Breach("dpas-tf32-arch", f"{arch} does not multiply tf32")
    if factor in MX_FACTORS:
        yield Breach("dpas-narrow-arch", f"{arch} does not multiply {element_of(factor)}")
    if is_scaled:
        yield Breach("dpas-scaled-arch", f"the DPAS of {arch} takes no scales")


def atomic_breaches(op: AtomicOp, unit: int, space: MemSpace, arch: Arch) -> Iterator[Breach]:
    if op in (AtomicOp.fadd, AtomicOp.fsub):
        if space is MemSpace.local:
            if not (arch.has_more_float_atomics and unit == 4):
                yield Breach("atomic-slm-float-add", f"there is no native {op} in SLM")
        elif unit != 4:
            yield Breach(f"atomic-f{8 * unit}-add", f"there is no native {op} of {8 * unit}-bit floats")
