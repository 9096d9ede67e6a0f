"""Rules of 2D block messages."""

from xesim.hardware.arch import ARCHS
from xesim.hardware.findings import Severity
from xesim.hardware.rules.rule import Rule

_SPV = "SPV_INTEL_2d_block_io"
_XETLA = "XeTLA limitation.hpp"
_ESIMD = "ESIMD function reference"
_IGC = "IGC Subgroup2DBlockIoResolution.cpp"
_WITH = tuple(name for name, arch in ARCHS.items() if arch.has_block_2d)
_WITHOUT = tuple(name for name in ARCHS if name not in _WITH)
_OVERREACH = ("surface-exceeds-buffer", "global-out-of-bounds", "view-out-of-bounds")


def _rule(
    name: str,
    condition: str,
    hint: str,
    source: str,
    severity: Severity = "error",
    explains: tuple[str, ...] = (),
    compiled_hint: str = "",
) -> Rule:
    return Rule(
        f"block2d-{name}", condition, hint, source, severity, _WITH, explains=explains, compiled_hint=compiled_hint
    )


_IN_GLOBAL_MEMORY = (
    Rule(
        "block2d-available",
        "The GPU has 2D block messages.",
        "Use unaligned_2d with alignment=1, or gathers and scatters.",
        "IPEX; cl_intel_subgroup_2d_block_io",
        archs=_WITHOUT,
        compiled_hint="Use ordinary loads and stores.",
    ),
    _rule("element-size", "A unit has 1, 2, 4 or 8 bytes.", "Move wider data as several units.", _SPV),
    _rule(
        "base-align",
        "The base is a multiple of 64 bytes.",
        "Keep the base at the start of the allocation and move x and y instead, or use unaligned_2d with alignment=1.",
        f"{_SPV}; {_XETLA}; oneDNN",
    ),
    _rule(
        "width-min",
        "The surface is at least 64 bytes wide.",
        "Pad each row and declare the padded width, or use unaligned_2d with alignment=1.",
        _SPV,
        "error",
        _OVERREACH,
    ),
    _rule("width-max", "The surface is at most 2**24 bytes wide.", "Describe it as several rows.", _SPV),
    _rule(
        "width-multiple",
        "The width is whole dwords and whole units.",
        "Max 1100 was seen to zero a last column that shares a dword with the outside. "
        "Pad each row and declare the padded width, or use unaligned_2d with alignment=1.",
        f"{_SPV}; {_XETLA}; oneDNN",
    ),
    _rule(
        "height-range",
        "The surface has from 1 to 2**24 rows. Sources disagree about exactly 2**24, which is a warning.",
        "Skip an empty surface, and move the base down a tall one.",
        _SPV,
        explains=_OVERREACH,
    ),
    _rule(
        "pitch-min",
        "The pitch is at least 64 bytes.",
        "Pad each row, or use unaligned_2d with alignment=1.",
        f"{_XETLA}; oneDNN",
        "error",
        _OVERREACH,
    ),
    _rule(
        "pitch-max",
        "The pitch is below 2**24 bytes. On pvc exactly 2**24 is a warning.",
        "Move the base from row to row, or use gathers.",
        "XeTLA limitations.md; oneDNN; Triton",
        explains=_OVERREACH,
    ),
    _rule("pitch-covers-width", "The pitch is at least the width.", "Both are in bytes here; check their order.", _SPV),
    _rule(
        "pitch-multiple",
        "The pitch is a multiple of 16 bytes. On pvc a multiple of 8 works, and is a warning.",
        "Pad each row, or use unaligned_2d with alignment=1.",
        f"{_SPV}; oneDNN",
    ),
    _rule(
        "x-align",
        "x is on a dword boundary.",
        "Start at, and move by, whole dwords, in blocks of whole dwords, or use unaligned_2d with alignment=1.",
        _SPV,
    ),
    _rule(
        "field-minus-one",
        "The descriptor holds the width, height and pitch less one.",
        "Subtract one from dwords 2, 3 and 4. TDesc's own arguments are the true sizes.",
        f"XeTLA tensor_descriptor.hpp; {_ESIMD}",
        explains=("block2d-width-multiple", "block2d-pitch-multiple", *_OVERREACH),
        compiled_hint="ESIMD and raw messages take each less one, and OpenCL C takes the true sizes. Subtract one from "
        "what is passed.",
    ),
    _rule(
        "block-width-multiple",
        "A block's row is whole dwords.",
        "Widen the block to a multiple of 4 bytes.",
        _SPV,
        explains=("block2d-pow2-row",),
    ),
    _rule(
        "row-bytes",
        "The blocks of a message span at most 64 bytes of a row. A prefetch on cri may also span exactly 256.",
        "Use several messages across.",
        f"{_XETLA}; {_ESIMD}; {_IGC}",
    ),
    _rule(
        "load-height",
        "A load or prefetch has at most 32 rows.",
        "Such a load was seen to return all zeros. Use several messages.",
        f"{_ESIMD}; Triton",
        explains=("block2d-load-bytes",),
    ),
    _rule(
        "array-length",
        "A message has 1, 2 or 4 blocks: at most 2 of dwords, and 1 of qwords, but for a prefetch of 256-byte rows.",
        "Use several messages, each with fewer blocks.",
        _ESIMD,
    ),
    _rule(
        "load-bytes",
        "A load or prefetch moves at most 2048 bytes, but for a prefetch of 256-byte rows.",
        "Use several messages.",
        _ESIMD,
    ),
    _rule(
        "store-height",
        "A store has at most 8 rows.",
        "Use several messages.",
        _ESIMD,
        explains=("block2d-store-bytes",),
    ),
    _rule("store-array-length", "A store has one block.", "Use one wider block, or a message for each.", _XETLA),
    _rule("store-bytes", "A store moves at most 512 bytes.", "Use several messages.", _ESIMD),
    _rule("store-plain", "Only a load transposes or packs.", "Reorder the registers first.", _SPV),
    _rule(
        "transpose-element",
        "A transposed load has units of 4 or 8 bytes.",
        "Transpose narrower elements as dwords, and unpack them in registers.",
        _ESIMD,
    ),
    _rule(
        "transpose-shape",
        "A transposed load is one block: of dwords at most 8 wide, or of qwords 1, 2 or 4 wide and 8 high. "
        "On cri it may be twice as wide.",
        "Use several messages, each of one such block.",
        f"{_ESIMD}; {_IGC}",
    ),
    _rule("transpose-d64-x", "A transposed load of qwords has an x that is not negative.", "Start at x = 0.", _XETLA),
    _rule(
        "vnni-element",
        "A VNNI load has units of 1 or 2 bytes.",
        "Wider elements need no packing; load them plain.",
        _ESIMD,
    ),
    _rule(
        "vnni-shape",
        "A VNNI block is at least one dword high, and on pvc at most 16 wide.",
        "Use an array of narrower blocks, or a taller block.",
        f"{_ESIMD}; {_IGC}",
    ),
    _rule(
        "vnni-height-multiple",
        "A VNNI block's height is whole dwords.",
        "The specification pads with rows of zeros and XeTLA refuses it. Round the height up.",
        f"{_XETLA}; {_SPV}",
        "warning",
    ),
    _rule(
        "transpose-xor-vnni",
        "A load does not both transpose and pack.",
        "A transposed load of dwords is already packed.",
        _ESIMD,
    ),
    _rule(
        "pow2-row",
        "A block's row is a power of two bytes, and so is its height if it is transposed.",
        "Hardware pads it, but XeTLA's own checker would object. Round the block up to a power of two.",
        _XETLA,
        "warning",
    ),
    _rule(
        "register-padding",
        "The register image has no padding between rows or blocks.",
        "Choose a block that needs none. Or index the registers with the padded pitch, and pass allow for this rule.",
        f"vISA LSC_UNTYPED; {_SPV}",
        "warning",
    ),
    _rule(
        "payload-shape",
        "A payload that is made at run time has a shape that fills its message's registers.",
        "Give the payload the shape that the message is for. xesim does not send the message.",
        "vISA LSC_UNTYPED",
    ),
)
_GLOBAL_ONLY = Rule(
    "block2d-global-only",
    "The surface is in global memory.",
    "Reach SLM by scatter or block_1d.",
    _SPV,
    explains=(*(each.id for each in _IN_GLOBAL_MEMORY), "slm-cache-hint"),
    compiled_hint="Reach local memory by ordinary loads and stores.",
)

RULES = (_GLOBAL_ONLY, *_IN_GLOBAL_MEMORY)
