"""Races within one sub-group, updates in place, and the idioms that look like them."""

import functools

import numpy as np
import pytest

import xesim as xe

SWAP = "atomic_cmpxchg(y, old, old + 1)"
ARMS, LOST = "in two arms of a branch", "one of the updates is lost"

# The statement, the number of work-items in groups of up to 32, and what its finding says. x[i] is i, and n is 3.
CASES = [
    ("if (i == 2) y[0] = 1;\nelse if (i == n) { y[9] = x[5]; y[0] = x[7]; }", 16, ARMS),
    ("if (i & 1) { y[i / 2] = i; y[32] = 1; }\nelse { y[33 + x[i] / 9] = 0; y[x[i] / 2] = 7 * i; }", 16, ARMS),
    ("if (i & 1) { y[i / 2] = n; y[32] = 1; }\nelse { y[33 + x[i] / 9] = 0; y[x[i] / 2] = x[n]; }", 16, None),
    ("if (i & 1) { y[i] = i; y[32] = 1; }\nelse { y[33 + x[i] / 9] = 0; y[x[i]] = 7 * i; }", 16, None),
    ("if (i == 2) y[0] = 1;\nsub_group_barrier(CLK_GLOBAL_MEM_FENCE); if (i == n) y[x[0]] = 2;", 16, None),
    (
        "for (int k = 0; k < n; k++) { if (k & 1 && i == k) y[x[0]] = k; else if (i == k) { y[9] = x[5]; y[0] = 9; }"
        "sub_group_barrier(CLK_GLOBAL_MEM_FENCE); }",
        16,
        None,
    ),
    (
        "local int a[64]; a[i] = 0; barrier(CLK_LOCAL_MEM_FENCE); if (i & 1) { a[i / 2] = i; y[32] = 1; }"
        "else { y[33 + x[i] / 9] = 0; a[x[i] / 2] = 7; } barrier(CLK_LOCAL_MEM_FENCE); y[i] = a[i];",
        16,
        f"to a[0], {ARMS}",
    ),
    ("y[x[i] & 3]++;", 16, LOST),
    ("((global char *)y)[x[i] & 3] -= n;", 16, LOST),
    ("y[15 - x[i]]++;", 16, None),
    ("y[x[i] & 3] |= 1;", 16, None),
    ("y[x[i] & 15]++;", 32, "Make the update atomic"),
    ("if (i % 16 == 0) y[0] += x[i];", 32, "Make the update atomic"),
    ("y[0]++;", 32, "Make the update atomic"),
    (f"int old; do old = *y; while ({SWAP} != old);", 64, None),
    (f"int old, seen = *y; do {{ old = seen; seen = {SWAP}; }} while (seen != old);", 64, None),
    ("if (i == 0) *y = 0;\nbarrier(CLK_GLOBAL_MEM_FENCE); atomic_add(y, i);", 64, "set it before the launch"),
    ("if (*y < i) atomic_max(y, i);", 64, "an atomic_load"),
    ("while (atomic_cmpxchg(y, 0, 1)) {} y[1] += x[i]; atomic_xchg(y, 0);", 16, "only one work-item of each sub-group"),
    (
        "local int a[32], b[32];\na[i + 1] = x[i];\nb[i] = i;\n"
        "barrier(CLK_LOCAL_MEM_FENCE); y[i] = a[32 - i] + b[31 - i];",
        32,
        "names a and not b",
    ),
]


@functools.cache
def module():
    head = "__attribute__((intel_reqd_sub_group_size(16))) kernel void k{}(global int *x, global int *y, int n)"
    kernels = (f"{head.format(at)} {{ int i = get_global_id(0);\n{each[0]} }}" for at, each in enumerate(CASES))
    return xe.Module.from_opencl("\n".join(kernels), arch="bmg", options="-cl-std=CL3.0")


def launch(at):
    x, y, size = np.arange(64, dtype="i4"), np.zeros(64, "i4"), CASES[at][1]
    return xe.launch(module()[f"k{at}"], x, y, 3, global_size=size, local_size=min(size, 32), check="report").findings


@pytest.mark.parametrize("at", range(len(CASES)))
def test_what_is_found(at):
    findings, words = launch(at), CASES[at][2]
    assert bool(findings) == bool(words), findings
    assert all(words in str(each) for each in findings), "\n".join(map(str, findings))


def test_both_arms_are_named():
    (finding,) = launch(0)
    assert finding.message.count("work-item 2") == finding.message.count("work-item 3") == 1
    assert (finding.index, {finding.line, finding.other.line}) == ((0,), {2, 3})
