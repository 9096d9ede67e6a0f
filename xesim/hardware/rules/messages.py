"""Rules of 1D block, lane and atomic messages, and of cache hints."""

from xesim.hardware.arch import ARCHS
from xesim.hardware.rules.rule import Rule

_XETLA = "XeTLA limitation.hpp"
_ESIMD = "ESIMD function reference"
_VISA = "vISA LSC_UNTYPED"

RULES = (
    Rule(
        "block1d-element-size",
        "A 1D block is whole dwords.",
        "Move an even number of 2-byte elements or a multiple of 4 bytes, or use a gather or scatter.",
        _XETLA,
        explains=("block1d-vector-size",),
    ),
    Rule(
        "block1d-vector-size",
        "A 1D block has 1, 2, 3, 4, 8, 16, 32 or 64 units.",
        "No encoding exists. Use several messages, each of a power of two units up to 64.",
        _VISA,
    ),
    Rule(
        "block1d-max-bytes",
        "A 1D block has at most 512 bytes, or 256 on dg2.",
        "Use several messages.",
        "IGC Platform.hpp, and the messages that it compiles",
        explains=("block1d-vector-size",),
    ),
    Rule(
        "block1d-address-align",
        "A 1D block's address is a multiple of its unit, 4 or 8 bytes.",
        "Align the address, or use a gather or scatter.",
        f"{_XETLA}; {_ESIMD}",
        compiled_hint="Align the pointer for its type, or read the bytes through a narrower type.",
    ),
    Rule(
        "block1d-pitch-align",
        "The pitch of a block_1d surface of several rows is whole dwords.",
        "XeTLA's kernels decline such a matrix. Pad each row, or use unaligned_2d with alignment=1.",
        _XETLA,
        "warning",
    ),
    Rule(
        "address-offset-overflow",
        "Row times pitch stays below 4 GiB when a block_1d or atomic_add payload starts.",
        "XeTLA multiplies in 32 bits. Move the base pointer, or start at row 0 and move there with update_tdesc.",
        "XeTLA payload_xe.hpp",
    ),
    Rule(
        "scatter-lane-count",
        "A lane message has 1, 2, 4, 8, 16 or 32 lanes.",
        "ESIMD would split it and XeTLA refuses it. Use several messages, each of such a count.",
        f"{_XETLA}; {_VISA}",
        "warning",
    ),
    Rule(
        "scatter-vector-size",
        "A lane moves 1, 2, 3, 4 or 8 units. Only ESIMD lists 16, 32 and 64, which are a warning.",
        "Use several messages, whose lanes each move 1, 2, 3, 4 or 8 units.",
        _XETLA,
    ),
    Rule(
        "scatter-narrow-element",
        "A lane moves several units only if they are dwords or qwords.",
        "Cast the pointer to uint32, and view the registers as the narrow type.",
        "XeTLA limitations.md",
    ),
    Rule(
        "scatter-address-align",
        "A lane that moves several units, or is atomic, has an address that is a multiple of the unit.",
        "Align the offsets and the pointer.",
        f"{_XETLA}; XeTLA limitations.md",
        compiled_hint="Align the pointer for its type, or read the bytes through a narrower type.",
    ),
    Rule(
        "scatter-duplicate-address",
        "No two enabled lanes of a scatter write the same byte.",
        "Which lane wins is undefined. Mend the lane map, mask one off, or use an atomic.",
        "vISA SCATTER_SCALED",
        compiled_hint="Which value is kept is undefined. Give each its own element, let only one write, or use an "
        "atomic.",
    ),
    Rule(
        "atomic-tile-type",
        "An atomic_add tile holds int32, uint32, uint64, fp32 or fp64.",
        "XeTLA's checker refuses it. View int64 as uint64, which adds alike.",
        _XETLA,
    ),
    Rule(
        "atomic-tile-shape",
        "An atomic_add tile and its blocks are multiples of 16 elements.",
        "Enlarge the block to a multiple of 16 elements, with no tail, and let the bounds check drop the excess.",
        _XETLA,
    ),
    Rule("atomic-element-size", "An atomic has units of 2, 4 or 8 bytes.", "Use a wider type.", _ESIMD, refused=True),
    Rule(
        "atomic-f64-add",
        "The GPU adds doubles atomically.",
        "Use a loop of cmpxchg on the bits, or accumulate in fp32.",
        "IGC GenX.td; oneDNN",
        archs=("dg2",),
    ),
    Rule(
        "atomic-f16-add",
        "No atomic adds 16-bit floats.",
        "ESIMD allows it and oneDNN emulates it. Accumulate in fp32.",
        f"oneDNN; IGC GenX.td; {_ESIMD}",
        "warning",
        archs=tuple(name for name, arch in ARCHS.items() if not arch.has_more_float_atomics),
    ),
    Rule(
        "atomic-slm-float-add",
        "No atomic adds floats in SLM, except fp32 on cri.",
        "It becomes a compare-and-swap loop. Give each thread a slot, and add them after a barrier.",
        "IGC GenX.td; oneDNN",
        "warning",
    ),
    Rule(
        "slm-cache-hint",
        "An SLM message has no cache hints.",
        "ESIMD ignores them. Leave l1 and l2 out.",
        _VISA,
        "warning",
    ),
    Rule(
        "slm-load-row-major",
        "An SLM tile is row-major.",
        "Transpose when storing, by vnni_tiled_col_major.",
        _XETLA,
        refused=True,
    ),
    *(
        Rule(
            f"cache-hint-{action}",
            f"The {action} message can encode its pair of cache hints.",
            "The error lists the pairs that it can.",
            "XeTLA common.hpp",
            refused=True,
        )
        for action in ("load", "prefetch", "store", "atomic")
    ),
)
