"""Each faulty kernel gives its finding at its line and element, and its twin gives none."""

import json

import numpy as np
import pytest

import xesim as xe
from tests.faults import block_2d, handovers, messages, ordering, undefined, xetla  # noqa: F401 (they fill PAIRS)
from tests.faults.pairs import PAIRS
from xesim.engine import team
from xesim.hardware.rules import RULES, allocations

each_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)

# These need the traced program, or its registers, and debug=True has neither.
ONLY_TRACED = {"no-progress", "groups-not-resident", "grf-budget", "workgroup-threads", "slm-size"}


@each_pair
def test_the_fault_is_named(pair):
    findings = pair.launch(True).findings
    rules = {each.rule for each in findings}
    assert {pair.rule} <= rules <= {pair.rule, *pair.also}
    finding = next(each for each in findings if each.rule == pair.rule)
    assert (finding.file, finding.line) == (pair.kernel.__wrapped__.__code__.co_filename, pair.line_marked("!"))
    if pair.line_marked("?"):
        assert finding.other.line == pair.line_marked("?")
    if pair.element:
        assert (finding.buffer, finding.index) == pair.element
    assert pair.says in str(finding)
    assert json.loads(finding.to_json())["rule"] == pair.rule


@each_pair
@pytest.mark.parametrize("schedule", [None, 1])
def test_the_twin_is_clean(pair, schedule):
    assert not pair.launch(False, schedule=schedule).findings


@each_pair
def test_another_schedule_gives_the_same_verdict(pair):
    assert pair.rule in {each.rule for each in pair.launch(True, schedule=7).findings}


@pytest.mark.parametrize("pair", [each for each in PAIRS if each.rule not in ONLY_TRACED], ids=lambda pair: pair.name)
def test_debug_finds_the_same(pair):
    def summary(run):
        return [(each.rule, each.line, each.thread, each.group, each.index) for each in run.findings]

    assert summary(pair.launch(True, debug=True)) == summary(pair.launch(True))
    assert not pair.launch(False, debug=True).findings


def slm_tile(layout):
    desc = xe.TileDesc(16, 2, 16, 2)
    return xe.MemPayload(xe.MemDesc(xe.local_memory(256, xe.fp32), 16, 16, 16, layout=layout), desc)


def multiply(a=(16, xe.fp16), b=(256, xe.fp16), acc=None):
    return xe.dpas(acc and xe.zeros(*acc), a=xe.zeros(*a), b=xe.zeros(*b))


ARRAY = np.zeros(16, np.int32)
REFUSALS = {
    "atomic-element-size": lambda faulty: xe.atomic("iinc", ARRAY.view(np.int8 if faulty else np.int16)),
    "slm-load-row-major": lambda faulty: slm_tile("col_major" if faulty else "row_major"),
    "cache-hint-load": lambda faulty: xe.load_block(ARRAY, 16, l1="cached", l2="write_back" if faulty else "cached"),
    "cache-hint-prefetch": lambda faulty: xe.prefetch_block(ARRAY, 16, l1="read_invalidate" if faulty else "streaming"),
    "cache-hint-store": lambda faulty: xe.store_block(ARRAY, 1, l1="cached" if faulty else "uncached", l2="write_back"),
    "cache-hint-atomic": lambda faulty: xe.atomic(
        "iinc", ARRAY, l1="write_back" if faulty else "uncached", l2="write_back"
    ),
    "dpas-repeat-count": lambda faulty: multiply(a=(144 if faulty else 128, xe.fp16)),
    "dpas-k": lambda faulty: multiply(a=(24 if faulty else 32, xe.fp16)),
    "dpas-operand-types": lambda faulty: multiply(b=(256, xe.bf16 if faulty else xe.fp16)),
    "dpas-accumulator-type": lambda faulty: multiply(acc=(16, xe.bf16 if faulty else xe.fp16)),
}


@pytest.mark.parametrize("rule", REFUSALS)
def test_what_xetla_would_not_compile_is_refused_by_its_id(rule):
    REFUSALS[rule](False)
    with pytest.raises(xe.ConfigError, match=rule):
        REFUSALS[rule](True)


# No message can be written that breaks these, so they come only from a descriptor.
DESCRIPTORS = {
    "block2d-element-size": lambda faulty: {"elem_bytes": 16 if faulty else 8},
    "block2d-store-plain": lambda faulty: {"elem_bytes": 4, "op": "store", "transpose": faulty},
}


@pytest.mark.parametrize("rule", DESCRIPTORS)
def test_a_descriptor_alone(rule):
    tdesc = xe.TDesc(0x10000, 256, 32, 256, block_width=4, block_height=8)
    assert not tdesc.check(**DESCRIPTORS[rule](False))
    assert [each.rule for each in tdesc.check(**DESCRIPTORS[rule](True))] == [rule]


@pytest.mark.parametrize(("elem_bytes", "width"), [(1, 32), (1, 64), (2, 32)])
def test_a_vnni_block_may_be_64_bytes_wide_from_xe2_on(elem_bytes, width):
    tdesc = xe.TDesc(0x10000, 256, 32, 256, block_width=width, block_height=32)
    assert not tdesc.check(elem_bytes, vnni=True, arch="bmg")
    assert [each.rule for each in tdesc.check(elem_bytes, vnni=True, arch="pvc")] == ["block2d-vnni-shape"]


def test_a_full_ledger_says_so(monkeypatch):
    @xe.kernel
    def rewrite(item, out, times):
        for step in range(times):
            xe.store_block(out + step % 2, 1.0)

    monkeypatch.setattr(team, "LEDGER_BYTES", 1 << 16)
    assert not xe.launch(rewrite, np.zeros(2, np.float32), 100).findings
    assert [each.rule for each in xe.launch(rewrite, np.zeros(2, np.float32), 10_000).findings] == ["check-incomplete"]


def test_b15_a_guard_that_drops_valid_stores():
    """Nothing illegal happens, so there is no finding. The run shows what was never written."""

    @xe.kernel
    def fill(item, out, faulty):
        y = item.get_local_linear_id()
        size = (0 * y if y == 1 else 512) if faulty else 512
        if (y + 1) * 128 <= size:
            xe.store_block(out + y * 128, xe.zeros(128, xe.fp16))

    out = np.ones((4, 128), np.float16)
    run = xe.launch(fill, out, True, threads=4)
    assert run.who_wrote(out, 1, 0) is None
    assert run.coverage(out).min(axis=1).tolist() == [1, 0, 1, 1]
    assert xe.launch(fill, out, False, threads=4).coverage(out).all()


def test_every_rule_has_a_pair():
    tested_elsewhere = "check-incomplete", "read-only-store", "private-out-of-bounds", "block2d-payload-shape"
    of_programs = [rule.id for rule in allocations.RULES]  # in tests/driver
    assert {*(pair.rule for pair in PAIRS), *REFUSALS, *DESCRIPTORS, *tested_elsewhere, *of_programs} == set(RULES)
    assert set(REFUSALS) == {rule.id for rule in RULES.values() if rule.refused}


def test_every_public_report_has_a_pair():
    reports = {f"B{number}" for number in (1, 2, 4, 5, 6, 7, 9, 11, 12, 14, 15, 16, 18, 19, 20, 22, 23, 25)}
    assert {pair.report for pair in PAIRS} - {None} | {"B15"} == reports
