"""A store may leave padding undefined, and a load may span a field that another writes. Nothing else is excused."""

import functools

import numpy as np
import pytest

import xesim as xe

FIELDS = "first", "inner.tag", "inner.key", "colour.x", "colour.z", "tight.tag", "tight.value", "pair[0]", "pair[1]"
SETTING = "\n".join(f"if (left_out != {at}) staged[i].{name} = i;" for at, name in enumerate(FIELDS))
SOURCE = f"""
typedef struct {{ char tag; long key; }} Inner;
typedef struct __attribute__((packed)) {{ char tag; int value; }} Tight;
typedef struct {{ short first; Inner inner; float3 colour; Tight tight; short pair[2]; }} Record;

kernel void copy(global Record *y, int left_out) {{
    local Record staged[16];
    int i = get_local_id(0);
    staged[i].colour.y = 0;
    {SETTING}
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = staged[15 - i];
}}"""
RECORD_BYTES = 64


@functools.cache
def build(options):
    return xe.Module.from_opencl(SOURCE, arch="bmg", options=options)["copy"]


@pytest.mark.parametrize("options", ["", "-cl-opt-disable"])
@pytest.mark.parametrize("left_out", [-1, *range(len(FIELDS))], ids=["none", *FIELDS])
def test_only_a_field_that_is_left_out_is_reported(left_out, options):
    y = np.zeros((16, RECORD_BYTES), np.uint8)
    run = xe.launch(build(options), y, left_out, global_size=16, check="report")
    assert {each.rule for each in run.findings} == (set() if left_out < 0 else {"slm-uninitialized-read"})


GAPS = """
kernel void by_lanes(global int *items, global int *y, int field) {
    int i = get_global_id(0);
    global int *item = items + 4 * (size_t)i;
    y[i] = item[0] + item[2] * item[3];
    items[(i + 32) % 64 * 4 + field] = i;
}

kernel void as_a_block(global int *items, global int *y, int field) {
    int i = get_global_id(0);
    y[i] = items[0] + items[2] * items[3];
    if (i == 63) items[field] = i;
}"""


@pytest.mark.parametrize("kernel", ["by_lanes", "as_a_block"])
@pytest.mark.parametrize("field", range(4))
def test_only_a_field_that_the_source_reads_races(field, kernel):
    kernel = xe.Module.from_opencl(GAPS, arch="bmg")[kernel]
    assert ":d32x4" in kernel.visa
    arrays = np.zeros((64, 4), np.int32), np.zeros(64, np.int32)
    run = xe.launch(kernel, *arrays, field, global_size=64, local_size=16, check="report")
    assert {each.rule for each in run.findings} == (set() if field == 1 else {"global-race"})
