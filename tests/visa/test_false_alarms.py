"""What compilers do in right programs gives no finding, and the faults that look like it still do."""

import numpy as np
import pytest

from tests.visa.running import declare, run

VARIABLES = declare(X="ud16", Y="ud16", Z="ud16", NARROW="uw16", AT="uq16", STEP="uq16", P="p16", Q="p16")
START = """
mov (M1, 16) STEP(0,0)<1> ID(0,0)<1;1,0>
shl (M1, 16) STEP(0,0)<1> STEP(0,0)<1;1,0> 2:uq
cmp.lt (M1, 16) P ID(0,0)<1;1,0> 6:uw
"""
STORE = "\nadd (M1, 16) AT(0,0)<1> STEP(0,0)<1;1,0> OUT(0,0)<0;1,0>\nlsc_store.ugm (M1, 16) flat[AT]:a64 X:d32"


def outcome(body, **options):
    """What it leaves in X, and the rules that it breaks. P holds in the first six channels."""
    out = np.zeros(16, np.uint32)
    findings = run(VARIABLES, START + body + STORE, {"OUT": out}, **options)
    return out.tolist(), [each.rule for each in findings]


@pytest.mark.parametrize(("start", "rules"), [(0, []), (-4, ["slm-out-of-range"]), (4, ["slm-out-of-range"])])
def test_the_tag_of_an_slm_address_is_ignored(start, rules):
    body = f"""
    mov (M1, 16) Y(0,0)<1> STEP(0,0)<1;1,0>
    add (M1, 16) Y(0,0)<1> Y(0,0)<1;1,0> {0x10000000 + start}:ud
    lsc_store.slm (M1, 16) flat[Y]:a32 Y:d32
    mov (M1, 16) Y(0,0)<1> 8:ud
    lsc_load.slm (M1, 16) X:d32 flat[Y]:a32"""
    assert outcome(body, slm=64) == ([0x10000008] * 16, rules)


@pytest.mark.parametrize("sources", ["P Q", "Q P"])
def test_a_false_flag_decides_an_and_whatever_the_undefined_one_holds(sources):
    body = f"""
    (P) mov (M1, 16) Y(0,0)<1> 1:ud
    cmp.eq (M1, 16) Q Y(0,0)<1;1,0> 1:ud
    and (M1, 16) Q {sources}
    (Q) sel (M1, 16) X(0,0)<1> 7:ud 9:ud"""
    assert outcome(body) == ([7] * 6 + [9] * 10, [])


UNDEFINED = ["slm-uninitialized-read"]


@pytest.mark.parametrize(
    ("taking", "rules"),
    [
        ("and (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 0x3ff00:ud", []),
        ("and (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 0x3ff01:ud", UNDEFINED),
        ("shr (M1, 16) Z(0,0)<1> Y(0,0)<1;1,0> 9:ud\nand (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> 15:ud", []),
        ("shr (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 16:ud", UNDEFINED),
        ("shl (M1, 16) Z(0,0)<1> Y(0,0)<1;1,0> 8:ud\nshr (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> 16:ud", []),
        ("shl (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 16:ud", UNDEFINED),
        ("shr (M1, 16) NARROW(0,0)<1> Y(0,0)<1;1,0> 8:ud\nmov (M1, 16) X(0,0)<1> NARROW(0,0)<1;1,0>", []),
        ("mov (M1, 16) NARROW(0,0)<1> Y(0,0)<1;1,0>\nmov (M1, 16) X(0,0)<1> NARROW(0,0)<1;1,0>", UNDEFINED),
        (
            """mov (M1, 16) NARROW(0,0)<1> Y(0,0)<1;1,0>
            mov (M1, 16) Z(0,0)<1> NARROW(0,0)<1;1,0>
            shr (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> 8:ud""",
            [],
        ),
        (
            """and (M1, 16) Z(0,0)<1> Y(0,0)<1;1,0> 0xff:ud
            mul (M1, 16) Z(0,0)<1> Z(0,0)<1;1,0> 77:ud
            shr (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> 8:ud""",
            UNDEFINED,
        ),
    ],
)
def test_a_field_of_a_word_is_defined_if_its_own_bytes_are(taking, rules):
    only_the_middle_bytes_written = """
    mov (M1, 16) Z(0,0)<1> STEP(0,0)<1;1,0>
    lsc_store.slm (M1, 16) flat[Z+1]:a32 Z:d8u32
    lsc_store.slm (M1, 16) flat[Z+2]:a32 Z:d8u32
    lsc_load.slm (M1, 16) Y:d32 flat[Z]:a32
    """
    assert outcome(only_the_middle_bytes_written + taking, slm=64)[1] == rules


@pytest.mark.parametrize(("compared", "rules"), [("ID", []), ("Y", ["register-uninitialized"])])
def test_a_ballot_needs_only_the_flags_of_the_channels_that_are_on(compared, rules):
    body = f"""
    mov (M1, 16) X(0,0)<1> 0:ud
    (!P) mov (M1, 16) Y(0,0)<1> 0:ud
    (!P) goto (M1, 16) after
    cmp.lt (M1, 16) Q {compared}(0,0)<1;1,0> 2:ud
    mov (M1_NM, 1) Z(0,0)<1> Q
    and (M1, 16) X(0,0)<1> Z(0,0)<0;1,0> %ce0(0,0)<0;1,0>
    after:"""
    out, found = outcome(body)
    assert found == rules
    assert rules or out == [3] * 6 + [0] * 10


@pytest.mark.parametrize(
    ("choice", "rules"),
    [
        ("bfn.xd8 (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> 9:ud Y(0,0)<1;1,0>", []),
        ("bfn.xca (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 9:ud Z(0,0)<1;1,0>", []),
        ("bfn.xd8 (M1, 16) X(0,0)<1> Z(0,0)<1;1,0> Y(0,0)<1;1,0> 9:ud", ["register-uninitialized"]),
        ("or (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> Z(0,0)<1;1,0>", []),
        ("and (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> Z(0,0)<1;1,0>", ["register-uninitialized"]),
    ],
)
def test_a_mask_of_all_ones_or_zeros_can_leave_out_what_is_undefined(choice, rules):
    mask_where_y_is_undefined = """
    (P) mov (M1, 16) Y(0,0)<1> 7:ud
    (P) sel (M1, 16) Z(0,0)<1> 0:ud 0xffffffff:ud
    """
    assert outcome(mask_where_y_is_undefined + choice)[1] == rules


@pytest.mark.parametrize(("second_mask", "rules"), [(0xFFFF, []), (0x1FFFF, UNDEFINED), (0xFFFF0000, UNDEFINED)])
def test_a_word_is_defined_once_masks_have_replaced_each_part(second_mask, rules):
    body = f"""
    mov (M1, 16) Z(0,0)<1> STEP(0,0)<1;1,0>
    lsc_load.slm (M1, 16) Y:d32 flat[Z]:a32
    and (M1, 16) Y(0,0)<1> Y(0,0)<1;1,0> 0xffff0000:ud
    or (M1, 16) Y(0,0)<1> Y(0,0)<1;1,0> ID(0,0)<1;1,0>
    bfn.xf8 (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> {second_mask}:ud 0x70000:ud"""
    out, found = outcome(body, slm=64)
    assert found == rules
    assert rules or out == list(range(0x70000, 0x70010))
