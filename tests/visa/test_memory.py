"""Messages find their buffers, and undefined values are reported only where they matter."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.visa.running import declare, run
from xesim.visa.parameters import NOWHERE, map_addresses

VARIABLES = declare(X="ud16", Y="ud16", WIDE="ud64", AT="uq16", BASE="uq16", STEP="uq16", HALF="uw16", P="p16", A="a16")
START = """
mov (M1, 16) STEP(0,0)<1> ID(0,0)<1;1,0>
shl (M1, 16) STEP(0,0)<1> STEP(0,0)<1;1,0> 2:uq
cmp.lt (M1, 16) P ID(0,0)<1;1,0> 6:uw
"""
STORE = "\nLOC 99\nadd (M1, 16) AT(0,0)<1> STEP(0,0)<1;1,0> OUT(0,0)<0;1,0>\nlsc_store.ugm (M1, 16) flat[AT]:a64 X:d32"


def outcome(body, **arguments):
    arrays = {name: each for name, each in arguments.items() if name.isupper()}
    options = {name: each for name, each in arguments.items() if not name.isupper()}
    out = np.zeros(16, np.uint32)
    findings = run(VARIABLES, START + body + STORE, {**arrays, "OUT": out}, **options)
    return out.tolist(), [(each.rule, each.line, each.buffer) for each in findings]


def numbers(first):
    return np.arange(first, first + 16, dtype=np.uint32)


CHOOSE = """
(P) sel (M1, 16) BASE(0,0)<1> S(0,0)<0;1,0> T(0,0)<0;1,0>
add (M1, 16) AT(0,0)<1> BASE(0,0)<1;1,0> STEP(0,0)<1;1,0>
LOC 3
"""


def test_lanes_go_to_different_buffers():
    found = outcome(CHOOSE + "lsc_load.ugm (M1, 16) X:d32 flat[AT]:a64", S=numbers(100), T=numbers(200))
    assert found == ([*range(100, 106), *range(206, 216)], [])


def test_an_overrun_is_blamed_on_the_buffer_that_it_left():
    _, findings = outcome(CHOOSE + "lsc_load.ugm (M1, 16) X:d32 flat[AT+4]:a64", S=numbers(100), T=numbers(200))
    assert findings == [("global-out-of-bounds", 3, "T")]


def test_an_overrun_as_far_as_the_next_buffer_is_still_one():
    body = f"add (M1, 16) AT(0,0)<1> S(0,0)<0;1,0> {1 << 40}:uq\nLOC 3\nlsc_load.ugm (M1, 16) X:d32 flat[AT]:a64"
    assert outcome(body, S=numbers(100), T=numbers(200))[1] == [("global-out-of-bounds", 3, "S")]


def test_a_store_through_a_chosen_pointer_never_changes_what_is_read_only():
    s, t = numbers(100), numbers(200)
    body = "mov (M1, 16) X(0,0)<1> 7:ud" + CHOOSE + "lsc_store.ugm (M1, 16) flat[AT]:a64 X:d32"
    _, findings = outcome(body, S=s, T=t, read_only=["T"])
    assert (s.tolist(), t.tolist()) == ([7] * 6 + [*range(106, 116)], [*range(200, 216)])
    assert findings == [("read-only-store", 3, "T")]


PRIVATE = """
add (M1, 16) AT(0,0)<1> STEP(0,0)<1;1,0> PRIVATE(0,0)<0;1,0>
mov (M1, 16) Y(0,0)<1> ID(0,0)<1;1,0>
{guard} lsc_store.ugm (M1, 16) flat[AT]:a64 Y:d32
(P) sel (M1, 16) BASE(0,0)<1> S(0,0)<0;1,0> PRIVATE(0,0)<0;1,0>
add (M1, 16) AT(0,0)<1> BASE(0,0)<1;1,0> STEP(0,0)<1;1,0>
LOC 3
lsc_load.ugm (M1, 16) X:d32 flat[AT+{offset}]:a64
"""


def test_some_lanes_go_to_private_memory():
    found = outcome(PRIVATE.format(guard="(!P)", offset=0), S=numbers(100), private=64)
    assert found == ([*range(100, 106), *range(6, 16)], [])


@pytest.mark.parametrize(
    ("guard", "offset", "rule"), [("(P)", 0, "register-uninitialized"), ("", 4, "private-out-of-bounds")]
)
def test_faults_of_private_memory(guard, offset, rule):
    _, findings = outcome(PRIVATE.format(guard=guard, offset=offset), S=numbers(100), private=64)
    assert findings[0][:2] == (rule, 3)


def test_disabled_channels_keep_what_they_held():
    body = """
    mov (M1, 16) X(0,0)<1> 7:ud
    add (M1, 16) AT(0,0)<1> S(0,0)<0;1,0> STEP(0,0)<1;1,0>
    (!P) goto (M1, 16) AFTER
    lsc_load.ugm (M1, 16) X:d32 flat[AT]:a64
    AFTER:
    """
    assert outcome(body, S=numbers(100)[:6]) == ([*range(100, 106), *[7] * 10], [])


HALF_WRITTEN = "(!P) goto (M1, 16) AFTER\nmov (M1, 16) Y(0,0)<1> 5:ud\nAFTER:\nLOC 4\n"


def test_undefined_channels_are_harmless_until_they_are_used():
    unused = "add (M1, 16) Y(0,0)<1> Y(0,0)<1;1,0> 1:ud\n(P) sel (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 0:ud"
    assert outcome(HALF_WRITTEN + unused) == ([6] * 6 + [0] * 10, [])
    used = "add (M1, 16) X(0,0)<1> Y(0,0)<1;1,0> 1:ud"
    assert outcome(HALF_WRITTEN + used)[1] == [("register-uninitialized", 4, "OUT")]


def test_a_branch_on_an_undefined_value_is_one_finding():
    body = """
    mov (M1, 16) X(0,0)<1> 1:ud
    cmp.eq (M1, 16) P Y(0,0)<1;1,0> 5:ud
    (P) goto (M1, 16) END
    mov (M1, 16) X(0,0)<1> 2:ud
    END:
    """
    assert outcome(HALF_WRITTEN + body)[1] == [("register-uninitialized", 4, None)]


SHUFFLE = """
mov (M1, 16) Y(0,0)<1> ID(0,0)<1;1,0>
mad (M1, 16) HALF(0,0)<1> ID(0,0)<1;1,0> 4:uw 40:uw
addr_add (M1, 16) A(0)<1> &Y HALF(0,0)<1;1,0>
LOC 5
mov (M1, 16) X(0,0)<1> r[A(0),0]<1,0>:ud
"""


def test_a_read_outside_a_variable_is_a_fault_only_if_it_is_used():
    assert outcome(SHUFFLE + "(!P) mov (M1, 16) X(0,0)<1> 0:ud") == ([*range(10, 16), *[0] * 10], [])
    assert outcome(SHUFFLE)[1] == [("grf-out-of-range", 5, "OUT")]


def test_more_sources_of_undefined_values_than_numbers_are_never_blamed_on_another_line():
    names = [f"U{line}" for line in range(1, 301)]
    writes = "\n".join(f"mov (M1, 16) {name}(0,0)<1> 1:ud" for name in names)
    reads = "\n".join(
        f"LOC {line}\n{'(P)' * (line != 290)} add (M1, 16) X(0,0)<1> X(0,0)<1;1,0> {name}(0,0)<1;1,0>"
        for line, name in enumerate(names, 1)
    )
    body = f"{START}mov (M1, 16) X(0,0)<1> 0:ud\n(!P) goto (M1, 16) AFTER\n{writes}\nAFTER:\n{reads}"
    body += STORE.replace("99", "999")
    declarations = VARIABLES + "\n" + declare(**dict.fromkeys(names, "ud16"))
    [finding] = run(declarations, body, {"OUT": np.zeros(16, np.uint32)})
    assert finding.line in (290, 999)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 20)), max_size=6), st.integers(0, 90))
def test_the_map_gives_an_address_to_a_buffer_that_holds_it(spans, address):
    base = 1 << 40
    by_index = {index: (base + start, nbytes) for index, (start, nbytes) in enumerate(spans, 1)}
    ranges = map_addresses(by_index)
    found = next(each for each in ranges if base + address <= each.last)
    holders = [index for index, (start, nbytes) in enumerate(spans, 1) if start <= address < start + nbytes]
    assert found.buffer in (holders or by_index or [NOWHERE])
    assert len(ranges) <= 4 * (len(spans) + 1)
    assert (ranges[0].buffer, ranges[-1].buffer, ranges[-1].last) == (NOWHERE, NOWHERE, 2**64 - 1)
