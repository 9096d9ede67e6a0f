"""Each rule that OpenCL C can break is named at its line, in C's words, and following the advice removes it."""

import json
import re

import pytest

from tests.compiled.pairs import PAIRS
from xesim.hardware.rules import RULES, allocations, xetla

each_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair.kernel}-{pair.rule}")

PYTHON = re.compile(
    r"xe\.|\b(Tile|TDesc|MemDesc|TileDesc|local_memory|unaligned_2d|block_1d|update_tdesc|dpas_n|vnni_reverse)\b"
    r"|tile_(load|store)|(?<![\w:])(fence|barrier_wait|barrier_arrive)\(|\b(op|scope|l1|fill|other|cores)="
)
"""What only a Python kernel can write."""

OUT_OF_REACH = {
    "It is about XeTLA's tiles, which a compiled kernel has already expanded into messages": [
        *(each.id for each in xetla.RULES),
        "address-offset-overflow",
        "atomic-tile-shape",
        "atomic-tile-type",
        "block1d-pitch-align",
        "dpas-b-vnni",
        "slm-load-row-major",
    ],
    "It warns of what XeTLA would refuse or miscount, in a shape that hardware accepts": [
        "block2d-pow2-row",
        "block2d-register-padding",
        "block2d-vnni-height-multiple",
    ],
    "The compiler chooses the messages for pointers and atomics, and emulates what the GPU lacks": [
        *(f"atomic-{each}" for each in ("element-size", "f16-add", "f64-add", "slm-float-add")),
        *(f"block1d-{each}" for each in ("element-size", "max-bytes", "vector-size")),
        *(f"cache-hint-{each}" for each in ("atomic", "load", "prefetch", "store")),
        *(f"scatter-{each}" for each in ("lane-count", "narrow-element", "vector-size")),
        "slm-cache-hint",
    ],
    "The compiler builds no such instruction": [
        *(f"block2d-{each}" for each in ("element-size", "load-bytes", "load-height", "transpose-element")),
        *(f"dpas-{each}" for each in ("accumulator-type", "k", "n", "operand-types", "repeat-count")),
        "dpas-scaled-arch",
        "nbarrier-available",
    ],
    "The compiler fits the registers, and a work-group that is too large is refused": [
        "grf-budget",
        "workgroup-threads",
    ],
    "A disabled lane keeps what it held, so a value that it never got is register-uninitialized": [
        "masked-lane-undefined"
    ],
    "vISA does not say which integers may wrap, so the access is global-out-of-bounds": ["offset-overflow"],
    "OpenCL C allows it, and the compiler's own code for a division gives it a result": ["division-by-zero"],
    "It takes a host program, and the tests of `xesim exec` have those": [each.id for each in allocations.RULES],
    "It is a limit of xesim, and no fault of a kernel": ["check-incomplete"],
}


@each_pair
def test_the_fault_is_named_at_its_lines(pair):
    findings = pair.launch(True).findings
    assert {each.rule for each in findings} == {pair.rule, pair.also} - {None}
    finding = next(each for each in findings if each.rule == pair.rule)
    marks = {mark: pair.line_marked(mark) for mark in "!?"}
    if marks["?"]:  # which side of a race comes first is up to the schedule
        assert sorted((finding.line, finding.other.line)) == sorted(marks.values())
    else:
        assert finding.line == (marks["!"] or 0)
    assert finding.file == str(pair.file) * bool(finding.line)
    for words in pair.says:
        assert re.sub(r"\{([!?])\}", lambda found: str(marks[found[1]]), words) in str(finding)
    assert not PYTHON.search(f"{finding.message} {finding.hint}")
    assert json.loads(finding.to_json())["rule"] == pair.rule


@each_pair
def test_the_twin_is_clean(pair):
    assert not pair.launch(False).findings


def test_every_rule_has_a_pair_or_is_out_of_reach():
    paired, excused = {pair.rule for pair in PAIRS}, [rule for rules in OUT_OF_REACH.values() for rule in rules]
    assert sorted([*paired, *excused]) == sorted(RULES)
