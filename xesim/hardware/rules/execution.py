"""Rules about what a running kernel reaches, and what it computes with."""

from xesim.hardware.rules.rule import Rule

RULES = (
    Rule(
        "global-out-of-bounds",
        "Every enabled access lies inside its array.",
        "xesim skipped those bytes, where a GPU would reach other data or take a page fault. Mend the offset, or mask "
        "what lies outside.",
        "vISA LSC_UNTYPED",
        compiled_hint="xesim skipped those bytes, where a GPU would reach other data or take a page fault. Mend the "
        "index, or guard the access with the array's size.",
    ),
    Rule(
        "view-out-of-bounds",
        "No access falls between the elements of a strided view.",
        "xesim skipped those bytes, where a GPU would reach what lies between. Keep to the view's own width, with its "
        "stride as the pitch.",
        "xesim",
    ),
    Rule(
        "read-only-store",
        "A compiled kernel stores to no constant memory, and to no array that is read-only.",
        "xesim dropped the store, where a GPU might fault or change the constant. Store to another buffer.",
        "xesim",
    ),
    Rule(
        "private-out-of-bounds",
        "Every access of a compiled kernel to a private array stays inside the thread's private memory.",
        "xesim skipped those bytes, where a GPU would reach another thread's. Mend the index, or enlarge the array.",
        "xesim",
    ),
    Rule(
        "surface-exceeds-buffer",
        "The surface of a 2D message ends inside its array.",
        "Hardware clips to the descriptor, not to the allocation, so this gives no protection. Declare the true size.",
        "SPV_INTEL_2d_block_io",
        "warning",
    ),
    Rule(
        "slm-out-of-range",
        "Every SLM access lies inside its allocation.",
        "xesim skipped those bytes. Mend the offset, or declare more in local_memory if they lie past the end.",
        "vISA execution model",
        explains=("slm-uninitialized-read",),
        compiled_hint="xesim skipped those bytes. Mend the index, or give the local array more elements.",
    ),
    Rule(
        "offset-overflow",
        "No offset, coordinate or pitch comes of an integer that overflowed in the kernel's own arithmetic.",
        "Compute it in int64.",
        "xesim",
        explains=("global-out-of-bounds", "view-out-of-bounds", "slm-out-of-range", "scatter-duplicate-address"),
    ),
    Rule(
        "slm-size",
        "A work-group declares at most 128 KiB of SLM: 64 KiB on dg2, and 384 KiB on cri.",
        "A GPU cannot launch this. Use smaller tiles or fewer buffers.",
        "compute-runtime; oneDNN",
    ),
    Rule(
        "register-uninitialized",
        "No register that was never written reaches global memory, an address or a branch.",
        "Give it a value first: Tile(..., fill=0) or zeros.",
        "xesim",
        compiled_hint="Give the variable, or each element of the private array, a value on every path to here.",
    ),
    Rule(
        "slm-uninitialized-read",
        "The same for SLM that was never written. A work-group starts with whatever was there.",
        "Write it first, with a barrier in between if another thread does.",
        "vISA execution model",
        compiled_hint="Local memory does not start as zeros. Write it first, with a barrier in between if another "
        "work-item does.",
    ),
    Rule(
        "masked-lane-undefined",
        "The same for the disabled lanes of a gather or an atomic, which are not zero.",
        "Select those lanes away with where. A gather can take other=0 instead.",
        "vISA LSC_UNTYPED; ESIMD function reference",
        compiled_hint="Give the gather a pass-through value, or merge those lanes away.",
    ),
    Rule(
        "grf-out-of-range",
        "A register selection stays inside the vector that it is taken from.",
        "A read gives undefined values and a write is dropped. A GPU might clobber other registers.",
        "IPEX",
        compiled_hint="A GPU would read or clobber other registers. Keep the index inside the private array or vector, "
        "or a shuffle's inside the sub-group.",
    ),
    Rule(
        "grf-budget",
        "The registers that are live at once fit in those that registers= asks for, or else in 16 KiB: 8 KiB on dg2, "
        "and 32 KiB on cri.",
        "A compiler would spill them, which is slow but not wrong. Use smaller tiles.",
        "XeTLA arch_config.hpp; IPEX",
        "warning",
    ),
    Rule(
        "workgroup-threads",
        "A work-group has at most 64 threads, or 128 on dg2, and fewer if they need more than 128 registers. More than "
        "the first, or than registers= leaves room for, is refused. More than the second is a warning.",
        "With that many threads a compiler has fewer registers, and would spill. Use fewer, or smaller tiles.",
        "compute-runtime; oneDNN; IPEX",
        "warning",
    ),
    Rule(
        "division-by-zero",
        "No integer is divided by zero.",
        "The result is undefined on a GPU. Guard the divisor, in masked-off lanes too.",
        "xesim",
        compiled_hint="The result is undefined on a GPU. Guard the divisor.",
    ),
    Rule("assertion-failed", "Every assert in a kernel holds.", "The thread stopped there.", "xesim"),
    Rule(
        "check-incomplete",
        "The record of accesses that races are looked for in stays within its limit.",
        "Later accesses were not checked for races. Check a part of the launch with only_groups.",
        "xesim",
        "warning",
        compiled_hint="Later accesses were not checked for races. Check a smaller launch.",
    ),
)
