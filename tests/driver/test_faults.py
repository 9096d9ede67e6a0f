"""Faults across launches. One run of `programs/faults.py` makes them all, and another has them mended."""

import re

import pytest

from tests.apps.running import simulate
from tests.driver.running import functions_in, line_with, python
from xesim.hardware.rules import allocations

FREED, HOSTS, UNWRITTEN, OUTSIDE = "use-after-free", "host-pointer", "global-uninitialized-read", "global-out-of-bounds"
DEVICES = "a device allocation of 256 bytes"
# The rule, a part of the kernel's line, and parts of the message.
CASES = {
    "argument_is_freed": (FREED, "2 * given", f"0 reads {DEVICES} that was freed, through the argument given"),
    "pointer_in_memory_is_freed": (FREED, "table[0]", f"reads {DEVICES} that was freed", "that table leads to"),
    "pointer_in_a_struct_is_freed": (FREED, "span.address", "writes a shared allocation of 256", "argument span@8"),
    "free_overtakes_a_launch": (FREED, "+= 1", f"{DEVICES} that was freed"),
    "buffer_is_released": (FREED, "store_first", "writes a buffer of 256 bytes that was freed"),
    "copy_is_from_what_is_freed": (FREED, None, f"clEnqueueMemcpyINTEL reads 256 bytes of {DEVICES}"),
    "argument_is_the_hosts": (HOSTS, "2 * given", "0 reads the host's own memory", "through the argument given"),
    "pointer_in_memory_is_the_hosts": (HOSTS, "table[0]", "through a pointer that is no argument"),
    "end_is_never_copied": (UNWRITTEN, "2 * given", "given[16] is read before", "result[16]", f"given is {DEVICES}"),
    "end_is_never_stored": (UNWRITTEN, "+= 1", "x[40] is read before", "x is a buffer of 256 bytes"),
    "counter_is_never_cleared": (UNWRITTEN, "atomic_inc", "total[0] is read before", "allocation of 4 bytes"),
    "branch_is_on_what_is_unwritten": (UNWRITTEN, "flags[0]", "flags[0] is read", "the condition of a branch"),
    "unwritten_value_is_kept": (UNWRITTEN, "volatile", "given[10] is read", "stored to result[10]"),
    "block_has_an_unwritten_row": (UNWRITTEN, "2d_block_read", "given[112] is read", "stored to result[0]"),
    "result_is_never_written": ("copy-uninitialized", None, f"64 bytes from byte 32 of {DEVICES}, and nothing has"),
    "overrun_would_land_in_the_next": (OUTSIDE, "+ by]", "work-item 63 writes x[64]", f"x is {DEVICES}"),
    "sub_buffer_is_overrun": (OUTSIDE, "linear_id", "writes x[32]", "x is a sub-buffer of 128 bytes"),
    "pointer_has_strayed": (OUTSIDE, "span.address", f"{DEVICES}, and span@8 points to its byte 512"),
    "copy_is_too_long": ("copy-out-of-bounds", None, f"writes 260 bytes from byte 0 of {DEVICES}"),
    "freed_twice": ("invalid-free", None, f"frees {DEVICES} for the second time"),
    "freed_by_its_middle": ("invalid-free", None, f"byte 16 of {DEVICES}, and not to its start"),
}


@pytest.fixture(scope="module")
def faulty():
    return simulate(*python("faults", "faulty"), seconds=300)


@pytest.mark.parametrize("case", [each.removeprefix("case_") for each in functions_in("faults", "case_")])
def test_the_fault_is_found_and_nothing_else(faulty, case):
    rule, source, *parts = CASES[case]
    said = faulty.errors.partition(f"== {case}\n")[2].partition("\n== ")[0]
    ((found, message),) = re.findall(r"^\w+\[(.*?)\]: (.*)", said, re.MULTILINE)
    assert (found, [each for each in parts if each not in message]) == (rule, []), said
    assert re.findall(r"^  source.cl:(\d+)", said, re.MULTILINE)[:1] == ([str(line_with(source))] if source else [])


def test_the_program_goes_on_and_the_run_fails(faulty):
    assert (faulty.status, faulty.report["program_status"], len(faulty.report["findings"])) == (1, 0, len(CASES))


def test_the_mended_program_is_clean():
    mended = simulate(*python("faults", "mended"), arch="bmg", seconds=300)
    assert (mended.status, mended.report["findings"]) == (0, []), mended
    assert "B580" in mended.report["device"]


def test_every_rule_of_a_whole_program_has_a_case():
    in_test_endings = "event-deadlock"
    assert {each.id for each in allocations.RULES} <= {in_test_endings, *(each[0] for each in CASES.values())}
