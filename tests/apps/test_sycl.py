"""Our own programs in SYCL and ESIMD: the right ones are clean, and each fault is named at its line."""

import re
from pathlib import Path

import pytest

from tests.apps.running import PROGRAMS, STORES, assert_fails, assert_passes, simulate

FLAGS = "-g", "-O2"
RIGHT = "right_sycl", "right_esimd"


def build_right(icpx, name):
    """dg2 cannot build a module in which any kernel has 2D blocks."""
    return icpx(PROGRAMS / f"{name}.cpp", *FLAGS, "-fsycl-device-code-split=per_kernel")


def checks_of(name, arch):
    lacking = "is_wide|has_fp64" if arch == "dg2" else "is_narrow"
    listed = re.findall(r'^ +\{"(\w+)", (.*)\},$', (PROGRAMS / f"{name}.cpp").read_text(), re.MULTILINE)
    return [check for check, rest in listed if not re.search(lacking, rest)]


@pytest.mark.parametrize("arch", ["pvc", "bmg", "dg2"])
@pytest.mark.parametrize("name", RIGHT)
def test_right_programs_pass_and_are_clean(icpx, name, arch):
    assert_passes(simulate(build_right(icpx, name), arch=arch), checks_of(name, arch))


@pytest.mark.parametrize("name", RIGHT)
def test_every_check_fails_when_stores_are_broken(icpx, name):
    assert_fails(simulate(build_right(icpx, name), broken=STORES), checks_of(name, "pvc"))


@pytest.mark.parametrize(("name", "check"), [("right_sycl", "joint_matrix"), ("right_esimd", "matrix_product")])
def test_products_fail_when_dpas_is_broken(icpx, name, check):
    assert_fails(simulate(build_right(icpx, name), check, broken="dpas"), [check])


def test_kernels_print(icpx):
    outcome = simulate(build_right(icpx, "right_sycl"), "printing")
    assert outcome.output == "printf says 41 and no more\nstream says 42\nok printing\n"


@pytest.mark.parametrize("arch", ["pvc", "bmg"])
def test_each_fault_is_named_at_its_line(icpx, arch):
    source = PROGRAMS / "faulty.cpp"
    lines = enumerate(source.read_text().splitlines(), 1)
    marks = {number: found for number, line in lines if (found := re.search(r"; // finds (\S+)(?: in (\S+))?", line))}
    outcome = simulate(icpx(source, *FLAGS), "faulty", arch=arch)
    named = {
        (Path(party["file"]).name, party["line"], each["rule"]): each["buffer"]
        for each in outcome.report["findings"]
        for party in (each, each["other"] or each)
    }
    assert set(named) == {(source.name, number, found[1]) for number, found in marks.items()}, outcome.errors
    assert all(found[2] in (None, named[source.name, number, found[1]]) for number, found in marks.items()), named
    assert (outcome.status, outcome.report["program_status"]) == (1, 0)


@pytest.mark.parametrize("arch", ["pvc", "bmg"])
def test_the_same_kernels_are_clean_without_their_faults(icpx, arch):
    outcome = simulate(icpx(PROGRAMS / "faulty.cpp", *FLAGS), "right", arch=arch)
    assert (outcome.status, outcome.rules) == (0, set()), str(outcome)
