"""The messages from before LSC, and those that choose among four dwords, against the vISA manual's loops in numpy."""

import numpy as np
import pytest

from tests.visa.running import declare, run
from xesim.visa.errors import NotModelledError

VARIABLES = declare(X="ud64", Y="ud16", Z="ud16", AT="uq16", WIDE="uq16", OFFSET="ud16", ALL="ud64", P="p16")
LANES = np.arange(16)
SLM = 256


def outcome(message, step, memory=None):
    """Lane i has the offset `step * (15 - i)`, in IN and in SLM, which hold the same bytes. X starts as 1000, 1001...

    Gives X, and then IN and SLM as they end.
    """
    memory = np.arange(SLM, dtype=np.uint8) if memory is None else memory.view(np.uint8).copy()
    first, out, slm = np.arange(1000, 1064, dtype=np.uint32), np.zeros(64, np.uint32), np.zeros(SLM, np.uint8)
    body = f"""
    lsc_load.ugm (M1_NM, 1) X:d32x64t flat[FIRST]:a64
    lsc_load.ugm (M1_NM, 1) ALL:d32x64t flat[IN]:a64
    mov (M1_NM, 1) Z(0,0)<1> 0:ud
    lsc_store.slm (M1_NM, 1) flat[Z]:a32 ALL:d32x64t
    add (M1, 16) OFFSET(0,0)<1> (-)ID(0,0)<1;1,0> 15:w
    mul (M1, 16) OFFSET(0,0)<1> OFFSET(0,0)<1;1,0> {step}:ud
    mov (M1, 16) WIDE(0,0)<1> OFFSET(0,0)<1;1,0>
    add (M1, 16) AT(0,0)<1> WIDE(0,0)<1;1,0> IN(0,0)<0;1,0>
    cmp.lt (M1, 16) P ID(0,0)<1;1,0> 6:uw
    mov (M1, 16) Y(0,0)<1> 7:ud
    {message}
    lsc_store.ugm (M1_NM, 1) flat[OUT]:a64 X:d32x64t
    lsc_load.slm (M1_NM, 1) ALL:d32x64t flat[Z]:a32
    lsc_store.ugm (M1_NM, 1) flat[COPY]:a64 ALL:d32x64t
    """
    assert run(VARIABLES, body, {"IN": memory, "FIRST": first, "OUT": out, "COPY": slm}, slm=SLM) == []
    return out, (memory if "IN" in message or "AT" in message else slm)


def places(step, unit, units, first=0):
    """The bytes that a message moves, by unit and lane."""
    return first + step * (15 - LANES)[:, None] + unit * np.array(units)[:, None, None] + np.arange(unit)


MESSAGES = [
    ("svm_gather.1.1 (M1, 16) AT.0 X.0", places(3, 1, [0])),
    ("svm_gather.1.2 (M1, 16) AT.0 X.0", places(3, 2, [0])),
    ("svm_gather.1.4 (M1, 16) AT.0 X.0", places(5, 4, [0])),
    ("svm_gather.1.8 (M1, 16) AT.0 X.0", places(9, 8, [0])),
    ("svm_gather.4.2 (M1, 16) AT.0 X.0", places(12, 4, [0, 1])),
    ("svm_gather.8.2 (M1, 16) AT.0 X.0", places(16, 8, [0, 1])),
    ("svm_gather4scaled.RBA (M1, 16) IN(0,0)<0;1,0> WIDE.0 X.0", places(16, 4, [0, 2, 3])),
    ("gather.2 (M1, 16) %slm 3:ud OFFSET.0 X.0", places(2, 2, [0], 6)),
    ("gather_scaled.2 (M1, 16) %slm 3:ud OFFSET.0 X.0", places(5, 2, [0], 3)),
    ("gather4_scaled.GA (M1, 16) T0 0:ud OFFSET.0 X.0", places(16, 4, [1, 3])),
    ("qw_gather.1 (M1, 16) %slm OFFSET.0 X.0", places(16, 8, [0])),
]


def step_of(message, moved):
    step = int(moved[0, 0, 0] - moved[0, 1, 0])
    return step // 2 if message.startswith(("gather.", "scatter.")) else step


@pytest.mark.parametrize(
    ("message", "moved"), [*MESSAGES, ("lsc_load_quad.ugm (M1, 16) X:d32.xzw flat[AT]:a64", places(16, 4, [0, 2, 3]))]
)
def test_a_gather(message, moved):
    registers, _ = outcome(message, step_of(message, moved))
    units, lanes, unit = moved.shape
    found = registers.view(np.uint8)[: units * lanes * max(unit, 4)].reshape(units, lanes, -1)
    assert found[..., :unit].tolist() == moved.tolist()


@pytest.mark.parametrize(
    ("message", "moved"),
    [
        *((message.replace("gather", "scatter"), moved) for message, moved in MESSAGES),
        ("lsc_store_quad.slm (M1, 16) flat[OFFSET]:a32 X:d32.yw", places(16, 4, [1, 3])),
    ],
)
def test_a_scatter_under_a_predicate(message, moved):
    registers, memory = outcome(f"(P) {message}", step_of(message, moved))
    units, lanes, unit = moved.shape
    expected = np.arange(SLM, dtype=np.uint8)
    sent = registers.view(np.uint8)[: units * lanes * max(unit, 4)].reshape(units, lanes, -1)
    expected[moved[:, :6]] = sent[:, :6, :unit]
    assert memory.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("message", "start", "nbytes"),
    [
        ("svm_block_ld.aligned (8) IN(0,0)<0;1,0> X.0", 0, 128),
        ("oword_ld (16) %slm 0:ud X.0", 0, 256),
        ("oword_ld (2) %slm 3:ud X.0", 48, 32),
        ("oword_ld_unaligned (1) %slm 12:ud X.0", 12, 16),
    ],
)
def test_blocks(message, start, nbytes):
    first = np.arange(1000, 1064, dtype=np.uint32).view(np.uint8).tolist()
    assert outcome(message, 0)[0].view(np.uint8).tolist() == [*range(start, start + nbytes), *first[nbytes:]]
    if "unaligned" not in message:
        _, memory = outcome(message.replace("_ld", "_st"), 0)
        assert memory.tolist() == [*range(start), *first[:nbytes], *range(start + nbytes, SLM)]


@pytest.mark.parametrize(
    "form", ["svm_atomic.{} (M1, 16) AT.0 X.0 {}", "dword_atomic.{} (M1, 16) %slm OFFSET.0 {} X.0"]
)
@pytest.mark.parametrize(
    ("op", "sources", "after"),
    [
        ("add", "Y.0 V0.0", lambda old, lane: old + 7),
        ("inc", "V0.0 V0.0", lambda old, lane: old + 1),
        ("min", "Y.0 V0.0", lambda old, lane: np.minimum(old.view(np.uint32), 7)),
        ("minsint", "Y.0 V0.0", lambda old, lane: np.minimum(old, 7)),
        ("xchg", "Y.0 V0.0", lambda old, lane: old * 0 + 7),
        ("cmpxchg", "X.0 Y.0", lambda old, lane: np.where(old == 7, 1000 + lane, old)),
        ("fcmpwr", "Y.0 X.0", lambda old, lane: np.where(old == 7, 1000 + lane, old)),
    ],
)
def test_atomics(form, op, sources, after):
    memory = np.arange(-4, 60, dtype=np.int32)
    found, changed = outcome(form.format(op, sources), 4, memory)
    assert found.view(np.int32)[:16].tolist() == memory[15::-1].tolist()
    assert changed.view(np.int32).tolist() == [*after(memory[:16], 15 - LANES), *memory[16:]]


def test_a_surface_is_refused_with_the_way_round():
    with pytest.raises(NotModelledError, match=r"surface.*force-stateless-mem.*oword_ld"):
        outcome("oword_ld (2) T1 3:ud X.0", 0)
