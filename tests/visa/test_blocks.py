"""2D messages in their three forms, and the other messages that a kernel encodes itself."""

import numpy as np
import pytest

from tests.visa.running import declare, run
from xesim.visa.errors import NotModelledError

VARIABLES = "\n".join(
    [
        declare(PAY="ud16", COPY="ud32", V="ud512", N="ud1", P="p1", AT="uq16", OFF="uq16", FIELD="ub1"),
        ".decl BASE v_type=G type=uq num_elts=8 alias=<PAY, 0>",
    ]
)


def payload(pointer, x, y, shape):
    """For 16 rows of 128 bytes."""
    fields = enumerate([127, 15, 127, x, y, shape], 2)
    lines = [f"mov (M1_NM, 1) PAY(0,{at})<1> {field:#x}:ud" for at, field in fields if field is not None]
    return "\n".join([f"mov (M1_NM, 1) BASE(0,0)<1> {pointer}(0,0)<0;1,0>", *lines])


def moved(body, dtype=np.uint32, dwords=32, **arrays):
    """The findings, the surface, and what `body` leaves in V."""
    surface, out = (
        np.arange(2048 // np.dtype(dtype).itemsize).astype(dtype).reshape(16, -1),
        np.zeros(dwords, np.uint32),
    )
    body += f"\nlsc_store.ugm (M1_NM, 1) flat[OUT]:a64 V:d32x{dwords}t"
    return [each.rule for each in run(VARIABLES, body, {"S": surface, "OUT": out, **arrays})], surface, out.view(dtype)


LOADS = {
    "operands": "lsc_load_block2d.ugm (M1, 1) V:d32.1x8x4nn flat[S,127,15,127,28,3]",
    "payload": payload("S", 30, 2, 0x307) + "\nlsc_load_block2d.ugm (M1, 1) V:d32.1x8x4nn flat[PAY+(-2,1)]",
    "raw": payload("S", 28, 3, 0x307) + "\nraw_sends.15.1.0.2 (M1, 1) 0x0:ud 0x2200403:ud PAY.0 %null.0 V.0",
    "older raw": payload("S", 28, 3, 0x307) + "\nraw_send (M1, 1) 0xf 1 2 0x2200403:ud PAY.0 V.0",
}


@pytest.mark.parametrize("form", LOADS)
def test_a_load_is_clipped_at_the_edge(form):
    rules, surface, found = moved(LOADS[form])
    assert not rules
    assert found.tolist() == np.pad(surface[3:7, 28:], ((0, 0), (0, 4))).ravel().tolist()


def test_raw_loads_transpose_and_pack():
    send = "\nraw_sends.15.1.0.2 (M1, 1) 0x0:ud {:#x}:ud PAY.0 %null.0 V.0"
    rules, surface, found = moved(payload("S", 4, 1, 0x703) + send.format(0x2208403))
    assert (rules, found.tolist()) == ([], surface[1:9, 4:8].T.ravel().tolist())
    rules, surface, found = moved(payload("S", 4, 1, 0x30F) + send.format(0x2200283), np.uint16)
    assert (rules, found.tolist()) == ([], surface[1:5, 4:20].reshape(2, 2, 16).transpose(0, 2, 1).ravel().tolist())


def test_a_raw_load_of_32_registers_states_31():
    surface, out = np.arange(512, dtype=np.uint32).reshape(16, 32), np.zeros(16, np.uint32)
    body = f"""{payload("S", 0, -16 % 2**32, 0x1F0F)}
        raw_sends.15.1.0.31 (M1, 1) 0x0:ud 0x3f00403:ud PAY.0 %null.0 V.0
        lsc_store.ugm (M1_NM, 1) flat[OUT]:a64 V.1984:d32x16t"""
    assert not run(VARIABLES, body, {"S": surface, "OUT": out})
    assert out.tolist() == surface[15, :16].tolist()


@pytest.mark.parametrize(
    "store",
    [
        "lsc_store_block2d.ugm (M1, 1) flat[S,127,15,127,2,14] V:d32.8x4nn",
        payload("S", 2, 14, 0x307) + "\nlsc_store_block2d.ugm (M1, 1) flat[PAY] V:d32.8x4nn",
        payload("S", 2, 14, 0x307) + "\nraw_sends.15.1.2.0 (M1, 1) 0x0:ud 0x2000407:ud PAY.0 V.0 %null.0",
    ],
)
def test_a_store_drops_the_rows_outside(store):
    rules, surface, _ = moved(f"lsc_load.ugm (M1_NM, 1) V:d32x32t flat[S]:a64\n{store}")
    expected = np.arange(512).reshape(16, 32)
    expected[14:, 2:10] = np.arange(16).reshape(2, 8)
    assert (rules, surface.tolist()) == ([], expected.tolist())


@pytest.mark.parametrize(("choice", "rows"), [(0, 4), (1, 2)])
def test_a_shape_is_followed_through_branches_and_copies(choice, rows):
    body = f"""{payload("S", 0, 0, 0x307)}
        lsc_load.ugm (M1_NM, 1) N:d32t flat[CHOICE]:a64
        cmp.eq (M1_NM, 1) P N(0,0)<0;1,0> 0x0:ud
        (P) goto (M1, 1) chosen
        mov (M1_NM, 1) PAY(0,7)<1> 0x10f:ud
        chosen:
        mov (M1_NM, 8) COPY(1,0)<1> PAY(0,0)<1;1,0>
        raw_sends.15.1.0.2 (M1, 1) 0x0:ud 0x2200403:ud COPY.64 %null.0 V.0"""
    rules, surface, found = moved(body, CHOICE=np.array([choice], np.uint32))
    assert (rules, found.tolist()) == ([], surface[:rows, : 32 // rows].ravel().tolist())


def with_shape_from_memory(send, shape):
    body = f"""{payload("S", 0, 0, None)}
        lsc_load.ugm (M1_NM, 1) N:d32t flat[SHAPE]:a64
        mov (M1_NM, 1) PAY(0,7)<1> N(0,0)<0;1,0>
        {send}"""
    return moved(body, SHAPE=np.array([shape], np.uint32))


@pytest.mark.parametrize("form", ["payload", "raw"])
def test_a_shape_from_memory_must_fill_the_registers(form):
    send = LOADS[form].splitlines()[-1].replace("(-2,1)", "(0,0)")
    rules, surface, found = with_shape_from_memory(send, 0x307)
    assert (rules, found.tolist()) == ([], surface[:4, :8].ravel().tolist())
    assert with_shape_from_memory(send, 0x707)[0][0] == "block2d-payload-shape"


def test_a_raw_prefetch_of_no_known_shape_is_refused():
    with pytest.raises(NotModelledError, match="cannot tell the shape"):
        with_shape_from_memory("raw_sends.15.1.0.0 (M1, 1) 0x0:ud 0x2080403:ud PAY.0 %null.0 %null.0", 0x307)


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        ("lsc_load_block2d.ugm (M1, 1) %null:d32.1x8x4nn flat[S,127,15,63,0,0]", "block2d-pitch-covers-width"),
        ("lsc_load_block2d.ugm (M1, 1) V:d32.1x8x4nn flat[S,127,16,127,0,0]", "surface-exceeds-buffer"),
        (
            payload("S", 0, 0, 0x1F) + "\nraw_sends.15.1.0.0 (M1, 1) 0x0:ud 0x2080403:ud PAY.0 %null.0 %null.0",
            "block2d-row-bytes",
        ),
    ],
)
def test_the_engines_rules_apply(message, rule):
    assert [each.rule for each in run(VARIABLES, message, {"S": np.zeros(512, np.uint32)})] == [rule]


def test_raw_gathers_and_atomics():
    """The atomic is XeTLA's `fadd`, under its mask."""
    values, sums = np.arange(16, dtype=np.float32), np.ones(16, np.float32)
    body = """mov (M1, 16) OFF(0,0)<1> ID(0,0)<1;1,0>
        cmp.lt (M1, 16) SOME ID(0,0)<1;1,0> 0xc:uw
        shl (M1, 16) OFF(0,0)<1> OFF(0,0)<1;1,0> 0x2:uq
        add (M1, 16) AT(0,0)<1> OFF(0,0)<1;1,0> VALUES(0,0)<0;1,0>
        raw_sends.15.2.0.1 (M1, 16) 0x0:ud 0x4100580:ud AT.0 %null.0 V.0
        add (M1, 16) AT(0,0)<1> OFF(0,0)<1;1,0> SUMS(0,0)<0;1,0>
        (SOME) raw_sends.15.2.1.0 (M1, 16) 0x0:ud 0x4000593:ud AT.0 V.0 %null.0"""
    assert not run(f"{VARIABLES}\n{declare(SOME='p16')}", body, {"VALUES": values, "SUMS": sums}, groups=3)
    assert sums.tolist() == [1 + 3 * each * (each < 12) for each in range(16)]


def hand_over(signal, fence="lsc_fence.slm.none.group", waits="SECOND"):
    """The first thread writes SLM and signals as a producer, and the second reads it."""
    out = np.zeros(1, np.uint32)
    body = f"""cmp.ne (M1_NM, 1) SECOND ID(0,0)<0;1,0> 0x0:uw
        cmp.ge (M1_NM, 1) BOTH ID(0,0)<0;1,0> 0x0:uw
        mov (M1_NM, 1) N(0,0)<1> 0x0:ud
        mov (M1_NM, 1) V(0,0)<1> 0x7:ud
        (!SECOND) lsc_store.slm (M1_NM, 1) flat[N]:a32 V:d32t
        {fence}
        (SECOND) sel (M1_NM, 1) FIELD(0,0)<1> 0x2:uw 0x1:uw
        {signal}
        (!{waits}) goto (M1, 1) done
        nbarrier.wait 0x3:ub
        (SECOND) lsc_load.slm (M1_NM, 1) V:d32t flat[N]:a32
        (SECOND) lsc_store.ugm (M1_NM, 1) flat[OUT]:a64 V:d32t
        done:"""
    findings = run(f"{VARIABLES}\n{declare(SECOND='p1', BOTH='p1')}", body, {"OUT": out}, items=32, slm=64)
    return [each.rule for each in findings], out[0]


@pytest.mark.parametrize(
    "signal",
    [
        "nbarrier.signal 0x3:ub FIELD(0,0)<0;1,0> 0x1:ub 0x1:ub",
        """shl (M1_NM, 1) PAY(0,2)<1> FIELD(0,0)<0;1,0> 0xe:ud
        or (M1_NM, 1) PAY(0,2)<1> PAY(0,2)<0;1,0> 0x1010003:ud
        raw_sends.3.1.0.0 (M1, 1) 0x3:ud 0x2000004:ud PAY.0 %null.0 %null.0""",
    ],
)
def test_a_named_barrier_hands_over_what_is_fenced(signal):
    assert hand_over(signal) == ([], 7)
    assert hand_over(signal, "raw_sends.14.1.0.1 (M1, 1) 0x0:ud 0x210011f:ud %r0.0 %null.0 COPY.0") == ([], 7)
    assert hand_over(signal, "")[0] == ["nbarrier-missing-fence"]
    assert hand_over(signal, waits="BOTH")[0] == ["nbarrier-producer-wait"]


def test_the_short_signal_makes_each_thread_both():
    assert hand_over("nbarrier.signal 0x3:ub 0x2:ub", waits="BOTH") == ([], 7)


@pytest.mark.parametrize(
    ("send", "words"),
    [
        ("raw_sends.2.1.0.1 (M1, 1) 0x0:ud 0x2100000:ud PAY.0 %null.0 V.0", "to unit 2"),
        ("raw_sends.15.1.0.1 (M1, 1) 0x0:ud N(0,0)<0;1,0> PAY.0 %null.0 V.0", "at run time"),
        ("raw_sends.15.1.0.1 (M1, 1) 0x0:ud 0x62100500:ud PAY.0 %null.0 V.0", "surfaces"),
        ("lsc_load_block2d.ugm (M1, 1) V:d32.1x999x4nn flat[PAY]", "such a shape"),
    ],
)
def test_other_messages_are_refused_by_name(send, words):
    with pytest.raises(NotModelledError, match=words):
        run(VARIABLES, send, {})
