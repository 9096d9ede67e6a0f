"""Rules about what threads wait for, and what orders their accesses."""

from xesim.hardware.arch import ARCHS
from xesim.hardware.rules.rule import Rule

_NAMED = "vISA NBARRIER"

RULES = (
    Rule(
        "slm-race",
        "Two threads' accesses to a byte of SLM, one of which writes, are ordered by a barrier.",
        "Put a barrier between them. One is needed before SLM is refilled, too.",
        "vISA execution model",
    ),
    Rule(
        "global-race",
        "The same for global memory. Two work-groups are ordered only by a hand-over: a fence and an atomic write "
        "in one, and an atomic that sees it in the other. Atomics conflict only with plain accesses.",
        "Give each byte one owner, use atomics on both sides, or split the work into two launches.",
        "vISA execution model; vISA LSC_FENCE",
    ),
    Rule(
        "stale-read",
        "A thread that loads what another work-group handed over has fenced since it waited, if the launch may have "
        "loaded that cache line before. It is a warning if its fence keeps the lines of L1.",
        "Call fence() between the wait and the load.",
        "vISA LSC_FENCE",
        compiled_hint="Put an acquire fence of device scope between the wait and the load.",
    ),
    Rule(
        "unflushed-release",
        "A store that may stay in L1 is written out by the fence that hands it over. It may on dg2, and on every GPU "
        "with the hint write_back.",
        'Give the fence op="evict" or op="clean".',
        "vISA LSC_FENCE; compute-runtime",
        "warning",
        compiled_hint="Hand the data over with a fence that evicts L1, or store it uncached.",
    ),
    Rule(
        "atomic-overwrite",
        "An atomic store is ordered with the atomics that update the same word.",
        "The result depends on which comes first. Set the word before the launch, or hand it over to the others.",
        "xesim",
        "warning",
    ),
    Rule(
        "nbarrier-missing-fence",
        "A write is fenced before the arrival at a named barrier that is to publish it.",
        "A named barrier orders no memory. Call fence between the write and arrive.",
        "vISA BARRIER and NBARRIER",
    ),
    Rule(
        "barrier-divergence",
        "All threads of a work-group reach each barrier.",
        "A GPU would hang. Give every thread the same loop bounds, and keep barriers out of branches.",
        "vISA BARRIER",
        compiled_hint="A GPU may hang. Let every work-item of the group reach each barrier: keep barriers out of "
        "branches, put none after an early return, and give all the same loop bounds.",
    ),
    Rule(
        "nbarrier-deadlock",
        "The declared numbers of producers and consumers all arrive at a named barrier.",
        "A GPU would hang. Consumers must arrive as well as wait, and the counts must match those that do.",
        _NAMED,
    ),
    Rule(
        "barrier-double-arrival",
        "A thread waits at the work-group's barrier before it arrives there again.",
        "Call barrier_wait() after each barrier_arrive(), before the next arrival or barrier().",
        "SPV_INTEL_split_barrier",
        compiled_hint="Wait after each arrival, before the next arrival or whole barrier.",
    ),
    Rule(
        "no-progress",
        "Every loop ends. One that is not proved endless is stopped at the limit on steps.",
        "A GPU would hang. See that each pass changes something on which the loop's condition depends.",
        "xesim",
    ),
    Rule(
        "groups-not-resident",
        "No work-group waits for one that can start only when it has ended.",
        "A GPU would hang. Launch no more work-groups than are resident at once, or let each wait only for lower ones.",
        "compute-runtime",
    ),
    Rule(
        "nbarrier-available",
        "The GPU has named barriers.",
        "Use barrier(), which takes the whole work-group.",
        "IGC GenX.td; IPEX",
        compiled_hint="Use the barrier of the whole work-group.",
        archs=tuple(name for name, arch in ARCHS.items() if not arch.has_named_barriers),
    ),
    Rule(
        "nbarrier-id-range",
        "A named barrier's id is from 0 to 31.",
        "The operation was dropped. Share ids between phases that cannot overlap.",
        _NAMED,
    ),
    Rule(
        "nbarrier-zero-alias",
        "Named barrier 0 is not in use while a thread may be at barrier(), whose counter it shares.",
        "Number named barriers from 1.",
        "IGC NamedBarriersResolution.cpp",
    ),
    Rule("nbarrier-role", "A role is 0, 1 or 2.", "0 is producer_consumer, 1 producer and 2 consumer.", _NAMED),
    Rule(
        "nbarrier-participant-range",
        "The counts of producers and consumers are each from 1 to the number of threads.",
        "Count threads, not lanes. A producer_consumer counts on both sides.",
        _NAMED,
        compiled_hint="Count sub-groups, or in ESIMD work-items. One that produces and consumes counts on both sides.",
    ),
    Rule(
        "nbarrier-count-mismatch",
        "All who arrive in a phase give the same two counts.",
        "Make one barrier object for all.",
        _NAMED,
        compiled_hint="Give the same counts in every thread.",
    ),
    Rule(
        "nbarrier-producer-wait",
        "Only consumers wait.",
        "Give the thread the role producer_consumer and count it among the consumers, or let it only arrive.",
        _NAMED,
    ),
    Rule(
        "nbarrier-early-reuse",
        "A thread arrives only once it is certain that the barrier's last phase has ended.",
        "Have it first wait at a second barrier where the consumers arrive, or check the counts.",
        _NAMED,
    ),
)
