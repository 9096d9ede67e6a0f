"""Rules about what a running kernel reaches and waits for."""

from xesim.hardware.rules.rule import Rule

RULES = (
    Rule(
        "global-out-of-bounds",
        "Every enabled access lies inside its array.",
        "The access was dropped. A GPU would reach other data or take a page fault.",
        "vISA LSC_UNTYPED",
    ),
    Rule(
        "view-out-of-bounds",
        "No access falls between the elements of a strided view.",
        "The access was dropped. Give the surface the view's own width, and its stride as the pitch.",
        "xesim",
    ),
    Rule(
        "slm-out-of-range",
        "Every SLM access lies inside its allocation.",
        "The access was dropped. Declare more in local_memory, or mend the offset.",
        "vISA execution model",
    ),
    Rule(
        "slm-size",
        "A work-group declares at most 128 KiB of SLM, or 64 KiB on dg2.",
        "A GPU cannot launch this. Use smaller tiles or fewer buffers.",
        "compute-runtime; oneDNN",
    ),
    Rule(
        "grf-out-of-range",
        "A register selection stays inside the vector that it is taken from.",
        "A read gives undefined values and a write is dropped. A GPU might clobber other registers.",
        "IPEX",
    ),
    Rule(
        "division-by-zero",
        "No integer is divided by zero.",
        "The result is undefined on a GPU. Guard the divisor, in masked-off lanes too.",
        "xesim",
    ),
    Rule(
        "assertion-failed",
        "Every assert in a kernel holds.",
        "The thread stopped there.",
        "xesim",
    ),
    Rule(
        "barrier-divergence",
        "All threads of a work-group reach each barrier.",
        "A GPU would hang. Give every thread the same loop bounds, and keep barriers out of branches.",
        "vISA BARRIER",
    ),
    Rule(
        "nbarrier-deadlock",
        "The declared numbers of producers and consumers all arrive at a named barrier.",
        "A GPU would hang. Consumers must arrive as well as wait, and the counts must match those that do.",
        "vISA NBARRIER",
    ),
    Rule(
        "nbarrier-id-range",
        "A named barrier's id is from 0 to 31.",
        "The operation was dropped. Share ids between phases that cannot overlap.",
        "vISA NBARRIER",
    ),
)
