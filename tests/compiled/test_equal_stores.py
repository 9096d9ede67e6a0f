"""Threads that mean to store the same value do not race. Those whose values are equal by chance do."""

import functools

import numpy as np
import pytest

import xesim as xe

# The statement, and whether it races in one work-group and in two. Every element of x is 1.
STATEMENTS = {
    "if (x[i]) *y = 1;": (False, False),
    "y[x[i] * i % 7] = n;": (False, False),
    "*y = x[n];": (False, False),
    "((global char *)y)[i % 8] = 0; y[1] = 0;": (False, False),
    "*(global int2 *)y = (int2)(n, 7);": (False, False),
    "((global int4 *)y)[x[i]] = (int4)(n, 7, 8, 9);": (False, False),
    "*(global int2 *)y = (int2)(n, get_group_id(0));": (False, True),
    "if (i < 16) vstore2((int2)(n, 7), 0, y); else vstore2((int2)(n, 7), 0, y + x[n]);": (True, True),
    "y[get_group_id(0)] = work_group_reduce_add(x[i]);": (False, False),
    "*y = work_group_reduce_add(x[i]);": (False, True),
    "*y = get_group_id(0);": (False, True),
    "y[get_sub_group_local_id()] = x[i];": (True, True),
    "*y = get_sub_group_id();": (True, True),
    "*y = 1; if (i == 63) y[x[i] - 1] = 2;": (True, True),
    "if (i == 0) y[1] = y[x[i] - 1]; *y = 1;": (True, True),
    "for (int k = 0; k < n; k++) *(volatile global int *)y = k;": (True, True),
}


@functools.cache
def module():
    head = "__attribute__((intel_reqd_sub_group_size(16))) kernel void k{}(global int *x, global int *y, int n)"
    kernels = (f"{head.format(at)} {{ int i = get_global_id(0); {each} }}" for at, each in enumerate(STATEMENTS))
    return xe.Module.from_opencl("\n".join(kernels), arch="bmg", options="-cl-std=CL3.0")


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_which_stores_race(statement, groups):
    kernel, x, y = module()[f"k{list(STATEMENTS).index(statement)}"], np.ones(128, "i4"), np.zeros(16, "i4")
    run = xe.launch(kernel, x, y, 3, global_size=64 * groups, local_size=64, check="report")
    assert {each.rule for each in run.findings} == ({"global-race"} if STATEMENTS[statement][groups - 1] else set())
