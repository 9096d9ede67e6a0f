"""The recorded loads and stores of XeTLA, on the device: a seeded sample of each family, or all of them."""

import collections
import random

import numpy as np

import xesim as xe
from tests.conformance.cases import all_cases, moves_memory
from tests.conformance.test_loads_and_stores import assert_contents, copy_bytes, initial_memory, numbers_of, replay

SAMPLE = 3


def is_defined(case):
    records = [case["memory"], *(step["reg"] for step in case["steps"] if "reg" in step)]
    return not any(each.get("undefined") for each in records) and "access_outside_buffer" not in case.get("facts", ())


def pytest_generate_tests(metafunc):
    families = collections.defaultdict(list)
    for case in filter(is_defined, filter(moves_memory, all_cases())):
        families[case["family"]].append(case)
    if not metafunc.config.getoption("--all-recordings"):
        families = {name: random.Random(name).sample(cases, SAMPLE) for name, cases in families.items()}
    cases = [case for each in families.values() for case in each]
    metafunc.parametrize("case", cases, ids=[case["id"] for case in cases])


@xe.kernel
def replay_kernel(item, array, loaded, numbers, case_of):
    case, memory, targets = case_of(), array, list(loaded)
    is_local = case["params"]["mem_space"] == "local"
    if is_local:
        memory = xe.local_memory(case["buffer_bytes"] // array.dtype.itemsize, array.dtype)
        copy_bytes(array, memory, case["buffer_bytes"])
    replay(case, memory, numbers, lambda reg: xe.store_block(targets.pop(0), reg))
    if is_local:
        copy_bytes(memory, array, case["buffer_bytes"])


def test_the_device_gives_what_xetla_gave(case, device):
    memory = initial_memory(case)
    loads = [step["reg"] for step in case["steps"] if step["op"] == "load"]
    loaded = tuple(np.zeros(len(each["hex"]) // 2, np.uint8).view(memory.dtype) for each in loads)
    steps = [{key: value for key, value in step.items() if key not in ("messages", "reg")} for step in case["steps"]]
    brief = {**case, "memory": None, "steps": steps}
    arguments = memory, loaded, numbers_of(case), lambda: brief
    result = xe.cross_check(replay_kernel, *arguments, device=device, check="report")
    assert result.is_exact, result
    xe.launch(replay_kernel, *arguments, device=device, check="off")
    assert_contents(case, loaded, memory)
