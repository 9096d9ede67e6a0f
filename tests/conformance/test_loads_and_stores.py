"""Every recorded load and store, in immediate mode and again as a traced kernel."""

import hashlib

import numpy as np

import xesim as xe
from tests.conformance.cases import (
    DTYPES,
    assert_tags_found,
    memory_for,
    moves_memory,
    pattern,
    replays,
    tile_desc,
)


def initial_memory(case):
    dtype = DTYPES[case["params"]["dtype"]]
    return pattern(case["buffer_bytes"] // dtype.itemsize, dtype, 0, case["fill"]).copy()


def make_payload(case, memory, numbers):
    params = case["params"]
    base, options = memory.add_bytes(numbers[0]), {"layout": params["mem_layout"], "alignment": params["alignment"]}
    if case["init"] == "pointer":
        return xe.MemPayload.from_pointer(
            base, *numbers[1:], tile_desc=tile_desc(params), msg_type=params["msg_type"], **options
        )
    return xe.MemPayload(xe.MemDesc(base, *numbers[1:], **options), tile_desc(params), params["msg_type"])


def numbers_of(case):
    return (
        *(case["surface"][name] for name in ("base", "width", "height", "pitch")),
        case["start"]["x"],
        case["start"]["y"],
    )


def replay(case, memory, numbers, loaded):
    """Runs the steps, and gives each load's registers to `loaded`."""
    payload = make_payload(case, memory, numbers)
    tile = xe.Tile(memory.dtype, tile_desc(case["params"]))
    options = {"oob_check": case["oob_check"]} if "oob_check" in case else {}
    accesses = []
    for step in case["steps"]:
        if step["op"] == "fill":
            tile.reg = pattern(tile.reg.size, tile.dtype, step["salt"], case["fill"])
        elif step["op"] == "update_tdesc":
            payload.update_tdesc(step["offset"], step["dir"])
        elif step["op"] == "store":
            accesses.append(xe.tile_store(tile, payload, **options))
        else:
            accesses.append(xe.tile_load(tile, payload, **options))
            loaded(tile.reg)
    return accesses


def assert_messages(case, messages, recorded):
    assert len(messages) == len(recorded)
    for message, expected in zip(messages, recorded, strict=True):
        expected = expected | (case["descriptor"] if "w" in expected else {})
        assert {name: getattr(message, name) for name in expected} == expected


def known_bytes(array, record):
    raw = array.view(np.uint8).copy()
    for begin, end in record.get("undefined", ()):
        raw[begin:end] = 0
    return raw


def assert_contents(case, registers, memory):
    loads = [step["reg"] for step in case["steps"] if step["op"] == "load"]
    assert [known_bytes(*pair).tobytes().hex() for pair in zip(registers, loads, strict=True)] == [
        each["hex"] for each in loads
    ]
    expected = initial_memory(case).view(np.uint8)
    for start, text in case["memory"]["changes"]:
        expected[start : start + len(text) // 2] = np.frombuffer(bytes.fromhex(text), np.uint8)
    np.testing.assert_array_equal(known_bytes(memory, case["memory"]), expected)
    assert hashlib.sha256(known_bytes(memory, case["memory"])).hexdigest() == case["memory"]["sha256"]


def recorded_messages(case):
    return [step["messages"] for step in case["steps"] if "messages" in step]


@replays(moves_memory)
def test_in_immediate_mode(case):
    registers = []
    with xe.immediate():
        memory = memory_for(case["params"], initial_memory(case))
        accesses = replay(case, memory, numbers_of(case), lambda reg: registers.append(reg.numpy()))
    for access, recorded in zip(accesses, recorded_messages(case), strict=True):
        assert_messages(case, access.messages, recorded)
    assert_contents(case, registers, memory.numpy())
    assert_tags_found(case, [finding for access in accesses for finding in access.findings])


@xe.kernel
def replay_kernel(item, array, numbers, case_of):
    """The surface and the start are run-time values here."""
    case, memory = case_of(), array
    if case["params"]["mem_space"] == "local":
        memory = xe.local_memory(case["buffer_bytes"] // array.dtype.itemsize, array.dtype)
        copy_bytes(array, memory, case["buffer_bytes"])
    replay(case, memory, numbers, lambda reg: xe.probe("reg", reg))
    if case["params"]["mem_space"] == "local":
        copy_bytes(memory, array, case["buffer_bytes"])


@xe.func
def copy_bytes(source, target, count):
    for start in xe.range(0, count, 32):
        lanes = {"byte_offsets": xe.arange(32) + start, "pred": xe.arange(32) + start < count}
        xe.scatter(target.cast(xe.uint8), xe.gather(source.cast(xe.uint8), **lanes), **lanes)


@replays(moves_memory)
def test_traced(case):
    memory = initial_memory(case)
    brief = {
        **case,
        "memory": None,
        "steps": [{k: v for k, v in step.items() if k not in ("messages", "reg")} for step in case["steps"]],
    }
    run = xe.launch(replay_kernel, memory, numbers_of(case), lambda: brief, trace=True, check="report")
    copying = copy_bytes.__wrapped__.__code__.co_firstlineno
    messages = [each for each in run.messages if each.line < copying]
    assert_messages(case, messages, [each for step in recorded_messages(case) for each in step])
    assert_contents(case, [probe.value for probe in run.probes.get("reg", ())], memory)
    assert_tags_found(case, run.findings)
