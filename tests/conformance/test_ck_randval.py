import hashlib
import json

import numpy as np
import pytest

from tests.conformance.cases import FOLDER
from xesim import kernels

CASES = [json.loads(line) for line in (FOLDER / "ck_randval.jsonl").read_text().splitlines()]
each_case = pytest.mark.parametrize("case", CASES, ids=[case["note"] for case in CASES])


def split(case):
    return (case["nhead"], case["seqlen_q"], case["seqlen_k"]), {
        name: case[name] for name in ("batch", "seed", "offset")
    }


def assert_recorded(out, case):
    assert out.ravel()[:16].tolist() == case["first16"]
    assert hashlib.sha256(out.tobytes()).hexdigest() == case["sha256"]


@each_case
@pytest.mark.parametrize("arch", ["pvc", "bmg", "dg2"])
def test_the_kernel_gives_composable_kernels_bytes(case, arch):
    shape, stream = split(case)
    out = np.zeros(shape, np.uint8)
    assert not kernels.dropout_randval(out, **stream, arch=arch).findings
    assert_recorded(out, case)


@each_case
def test_so_does_its_reference(case):
    shape, stream = split(case)
    assert_recorded(kernels.dropout_randval_reference(shape, **stream), case)
