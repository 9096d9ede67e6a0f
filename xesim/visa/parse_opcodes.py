"""The instructions of vISA, and the operands that each takes.

A form has a letter for each operand:

    d  a destination      s  a source       p  a predicate     r  raw registers
    n  a bare number      l  a label        t  a surface
    A  an LSC address     D  LSC data       S  a 2D surface    B  a 2D block's data
"""

from __future__ import annotations

from xesim.visa.errors import ListingError, NotModelledError

_ATOMICS = "iinc idec load store iadd isub smin smax umin umax icas fadd fsub fmin fmax fcas and or xor"
_BF16_ATOMICS = "bfadd bfsub bfmin bfmax bfcas"

_OPCODES_BY_FORMS = {
    "ds": "movs fcvt cbit fbh fbl bfrev lzd frc rndd rndu rnde rndz inv log exp sqrt sqrtm rsqrt sin cos tanh sigm",
    "ds dp": "mov",
    "ds pp": "not",
    "dss": "add avg mul mulh div divm mod pow shl shr asr rol ror min max sel srnd sad2 addr_add",
    "dss ppp": "and or xor",
    "dss pss": "cmp",
    "dsss": "add3 mad madw lrp sad2add dp4a bfe bfn",
    "dssss": "bfi",
    "ddss": "addc subb",
    "ps": "setp",
    "dps": "rsqtm",
    "dpss": "invm",
    "rrrr": "dpas dpasw dnscl svm_atomic",
    "rrrrrr": "bdpas",
    "rss": "shfl_idx4",
    "l": "goto jmp call",
    "lnn": "fcall",
    "snn": "ifcall",
    "ld": "faddr",
    "sl": "switchjmp",
    "": "ret fret barrier sbarrier lsc_fence fence_global fence_local fence_sw",
    "s ss ssss": "nbarrier",
    "s": "wait",
    "DA": "lsc_load lsc_load_quad lsc_load_strided lsc_load_status",
    "AD": "lsc_store lsc_store_quad lsc_store_strided lsc_store_uncompressed",
    "DArr": " ".join(f"lsc_atomic_{name}" for name in f"{_ATOMICS} {_BF16_ATOMICS}".split()),
    "BS": "lsc_load_block2d",
    "SB": "lsc_store_block2d",
    "nnnsrr": "raw_send raw_sendc",
    "ssrrr": "raw_sends raw_sends_eot raw_sendsc raw_sendsc_eot",
    "sr": "svm_block_ld svm_block_st",
    "rr": "svm_gather svm_scatter",
    "srr": "svm_gather4scaled svm_scatter4scaled",
    "tsr": "oword_ld oword_ld_unaligned oword_st",
    "tsrr": "gather scatter gather_scaled scatter_scaled gather4_scaled scatter4_scaled",
    "trr": "qw_gather qw_scatter",
    "trrrr": "dword_atomic",
}
FORMS = {
    opcode: tuple(forms.split()) or ("",) for forms, opcodes in _OPCODES_BY_FORMS.items() for opcode in opcodes.split()
}

WITHOUT_EFFECT = frozenset({"lifetime", "yield", "breakpoint", "sampler_cache_flush", "cache_flush"})
"""They advise the compiler, the scheduler or a debugger."""

_UNMODELLED = {
    "images and samplers": (
        *("sample", "load", "lod", "resinfo", "avs", "media_", "vme_"),
        *("gather4_typed", "scatter4_typed", "typed_atomic", "lsc_read_state_info"),
    ),
    "graphics instructions": ("rt_write", "rt_read", "urb_write", "lsc_apndctr", "plane", "line", "dp2", "dp3", "dph"),
    "the instructions of GPUs after Xe2": ("lfsr", "raw_sendg", "lsc_extended_cache"),
    "the inverse trigonometric instructions, which no Xe GPU has,": ("asin", "acos", "atan"),
    "calls between separately compiled kernels": ("fccall",),
}
_RAY_TRACING_UNITS = ("7", "8")
"""As the first suffix of `raw_sends`: the bindless thread dispatcher, and the accelerator."""


def find_forms(opcode: str, suffixes: tuple[str, ...]) -> tuple[str, ...]:
    """The forms that an instruction may take."""
    if "tgm" in suffixes and opcode != "lsc_fence":
        raise NotModelledError("images and samplers are not modelled")
    if opcode == "raw_sends" and suffixes and suffixes[0] in _RAY_TRACING_UNITS:
        raise NotModelledError("ray tracing is not modelled")
    if opcode in FORMS:
        return FORMS[opcode]
    for what, prefixes in _UNMODELLED.items():
        if opcode.startswith(prefixes):
            raise NotModelledError(f"{what} are not modelled")
    raise ListingError(f"{opcode[:40]!r} is not an instruction")
