"""Rules of the matrix engine."""

from xesim.hardware.arch import ARCHS
from xesim.hardware.rules.rule import Rule

_VISA = "vISA DPAS"
_WITHOUT_MX = tuple(name for name, arch in ARCHS.items() if not arch.has_mx_dpas)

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
        "dpas-narrow-arch",
        "The GPU multiplies fp8 and fp4.",
        "Keep them narrow in memory, and convert them to fp16 or bf16 in registers, which is exact.",
        "IGC Platform.hpp",
        archs=_WITHOUT_MX,
    ),
    Rule(
        "dpas-scaled-arch",
        "The GPU has the scaled DPAS.",
        "Multiply each group of K into zeros, and add that times its scales to the sums.",
        "IGC Platform.hpp",
        archs=_WITHOUT_MX,
    ),
    Rule(
        "dpas-b-vnni",
        "Operands are in the order that DPAS reads: A in plain blocks, and B in VNNI blocks. "
        "It is checked for registers that come straight from a tile_load of the same shape.",
        "The product is wrong. Load A as tiled and B as vnni_tiled, in the blocks that they are multiplied in.",
        _VISA,
    ),
    Rule(
        "dpas-repeat-count",
        "A DPAS has from 1 to 8 rows, and 8 if it is scaled or in tile_mma.",
        "Use tile_mma for more.",
        _VISA,
        refused=True,
    ),
    Rule(
        "dpas-k",
        "K is 32 bytes of the wider operand's elements.",
        "Use tile_mma for a deeper product.",
        _VISA,
        refused=True,
    ),
    Rule(
        "dpas-operand-types",
        "The operands are both fp16, both bf16, both tf32, both e2m1x2, both of e4m3 and e5m2, or both "
        "8-bit or packed 4-bit integers. Scales are e8m0, and go with neither tf32 nor integers.",
        "Convert one.",
        _VISA,
        refused=True,
    ),
    Rule(
        "dpas-accumulator-type",
        "The accumulator has 32 bits, or on a GPU with 16 columns the operands' 16-bit type, which is bf16 "
        "for fp8 and fp4.",
        "Accumulate in fp32 or int32.",
        _VISA,
        refused=True,
    ),
)
