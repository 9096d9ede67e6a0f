"""Reads the recordings, and turns their words into xesim's."""

import functools
import gzip
import json
import os
import pathlib

import numpy as np
import pytest

import xesim as xe

FOLDER = pathlib.Path(os.environ.get("XESIM_RECORDINGS") or pathlib.Path(__file__).parent / "recordings")

DTYPES = {
    "float": xe.fp32,
    "double": xe.fp64,
    "fp16": xe.fp16,
    "bf16": xe.bf16,
    **{f"{sign}int{bits}_t": xe.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@functools.cache
def all_cases():
    cases = []
    for path in sorted(FOLDER.glob("*.jsonl.gz")):
        with gzip.open(path, "rt") as lines:
            cases += map(json.loads, lines)
    return cases


def moves_memory(case):
    return "steps" in case


def replays(family):
    """Runs a test on each case of a family, or on each that a function picks."""
    picks = family if callable(family) else lambda case: case["family"] == family
    cases = [pytest.param(case, id=case["id"]) for case in all_cases() if picks(case)]
    return pytest.mark.parametrize("case", cases)


def mix(count, salt):
    v = (np.arange(count, dtype=np.uint64) + np.uint64(salt * 2**20 + 1)) * np.uint64(2654435761) % np.uint64(2**32)
    v ^= v >> np.uint64(15)
    return (v * np.uint64(2246822519) % np.uint64(2**32) >> np.uint64(8)).astype(np.int64)


def pattern(count, dtype, salt, fill):
    """`count` elements of memory (salt 0) or of registers."""
    least = 129 if salt else 1
    if fill == "bytes":
        return (least + mix(count * dtype.itemsize, salt) % 120).astype(np.uint8).view(dtype.dtype)
    return (least + mix(count, salt) % 120).astype(dtype.dtype)


def tile_desc(params, **changes):
    sizes = {name: params[name] for name in ("tile_size_x", "tile_size_y", "block_size_x", "block_size_y")}
    return xe.TileDesc(**{**sizes, "reg_layout": params.get("reg_layout", "tiled"), **changes})


def memory_for(params, contents):
    """A pointer to these elements, in the case's memory space."""
    if params["mem_space"] == "global":
        return xe.Pointer(contents)
    slm = xe.local_memory(contents.size, contents.dtype)
    slm.write(contents)
    return slm


def small_payload(params):
    """A payload of the case's configuration, on some surface."""
    base = memory_for(params, np.zeros(64 * 256, DTYPES[params["dtype"]].dtype))
    surface = xe.MemDesc(base, 256, 64, 256, layout=params["mem_layout"], alignment=params["alignment"])
    return xe.MemPayload(surface, tile_desc(params), params["msg_type"])


def layer_norm_tiling(params):
    names = ("wg_tile_n", "wg_tile_m", "sg_tile_n", "sg_tile_m", "wg_num_m", "wg_num_n", "chunk_size")
    return xe.kernels.LayerNormTiling(**{name: params[name] for name in names})


def rule_of(tag):
    return tag.replace("_", "-")


DEPARTURES = {
    rule_of(tag)
    for tag in (
        "slm_scatter_tail_misplaced",
        "block_2d_store_count_overflow",
        "message_overruns_block",
        "unaligned_x_check_wrong_unit",
        "unaligned_col_major_wide_lanes",
        "negative_start_wraps",
        "unaligned_offset_wraps",
        "col_major_load_row_padding",
        "slm_block_1d_load_one_row",
        "store_ignores_reg_layout",
        "store_ignores_col_major",
        "load_ignores_transpose_tiled",
        "block_1d_address_rounded_down",
        "transposed_load_x_truncated",
        "coop_piece_exceeds_tile",
    )
}


def assert_tags_found(case, findings):
    found = {finding.rule for finding in findings} & DEPARTURES
    if case["tags"]:
        assert set(map(rule_of, case["tags"])) <= found
    else:
        assert not found
