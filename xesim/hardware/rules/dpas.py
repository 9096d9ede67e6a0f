"""Rules of the matrix engine."""

from xesim.hardware.rules.rule import Rule

_VISA = "vISA DPAS"

RULES = (
    Rule(
        "dpas-n",
        "A DPAS block is 16 columns wide, or 8 on dg2.",
        "Take the width from the GPU's dpas_n.",
        _VISA,
        compiled_hint="Multiply in sub-groups of that width.",
    ),
    Rule("dpas-tf32-arch", "The GPU multiplies tf32.", "Use bf16, fp16, or the FPU.", "ESIMD dpas.hpp", archs=("dg2",)),
    Rule(
        "dpas-b-vnni",
        "Operands are in the order that DPAS reads: A in plain blocks, and B in VNNI blocks. "
        "It is checked for registers that come straight from a tile_load of the same shape.",
        "The product is wrong. Load A as tiled and B as vnni_tiled, in the blocks that they are multiplied in.",
        _VISA,
    ),
    Rule(
        "dpas-repeat-count",
        "A DPAS has from 1 to 8 rows, and in tile_mma 8.",
        "Use tile_mma for more.",
        _VISA,
        refused=True,
    ),
    Rule("dpas-k", "K is 32 bytes of the operands' type.", "Use tile_mma for a deeper product.", _VISA, refused=True),
    Rule(
        "dpas-operand-types",
        "The operands are both fp16, both bf16, both tf32, or 8-bit integers.",
        "Convert one.",
        _VISA,
        refused=True,
    ),
    Rule(
        "dpas-accumulator-type",
        "The accumulator has 32 bits, or the operands' 16-bit type on a GPU with 16 columns.",
        "Accumulate in fp32 or int32.",
        _VISA,
        refused=True,
    ),
)
