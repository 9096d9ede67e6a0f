"""Random OpenCL C programs give the results of Intel's OpenCL CPU device, and no finding.

`python -m tests.compiled.campaign` judges thousands of them.
"""

import functools
import importlib.util

import attrs
import pytest

from tests.compiled import programs
from tests.compiled.differential import TARGETS, Batch, judge
from xesim.visa import translate
from xesim.visa.step import Step

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("dpctl"), reason="the CPU device is in the environment of `make test-device`"
)

FIRST_SEED = 100_000
"""Beyond those of a campaign."""
BATCHES = [
    Batch(target, range(FIRST_SEED + 10 * at, FIRST_SEED + 10 * at + (2 if target.options else 5)))
    for at, target in enumerate(dict.fromkeys(TARGETS))
]
expect = functools.cache(Batch.expect)


def faults_in(batch):
    module = batch.build()
    for program, expected in zip(batch.programs, expect(batch), strict=True):
        yield from (f"{program.name}: {each}" for each in judge(module, program, expected))


@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: str(batch.target))
def test_random_programs_agree_with_the_cpu_device(batch):
    assert not list(faults_in(batch))


def test_these_programs_have_every_feature():
    features = {each for batch in BATCHES for program in batch.programs for each in program.features}
    assert features == set(programs.FEATURES)


@pytest.mark.parametrize(("opcode", "twin"), [("asr", "shr"), ("min", "max"), ("xor", "or")])
def test_an_instruction_that_is_mistaken_for_its_twin_is_noticed(opcode, twin, monkeypatch):
    def mistake(step):
        translate._HANDLERS[twin](Step(step.thread, attrs.evolve(step.statement, opcode=twin)))

    monkeypatch.setitem(translate._HANDLERS, opcode, mistake)
    assert any("differ" in fault for batch in BATCHES for fault in faults_in(batch))
