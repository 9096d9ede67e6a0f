"""`xesim tdesc`."""

import json

import pytest

DWORDS = "0x10000 0 127 31 127 16 8 0x0001070F"
FIELDS = {"base": 0x10000, "width_bytes": 128, "height": 32, "pitch_bytes": 128, "x": 16, "y": 8}
FIELDS |= {"block_width": 16, "block_height": 8, "array_len": 2}
PVC_ONLY = "--dtype bf16 --width-bytes 2088 --height 64 --pitch-bytes 2088 --block-width 16 --block-height 8"


def rules(outcome):
    return {arch: [each["rule"] for each in found] for arch, found in json.loads(outcome.out)["findings"].items()}


@pytest.mark.parametrize(
    "given",
    [
        DWORDS,
        DWORDS + " 0" * 8,
        "{0x10000u, 0u, 127u, 31u, 127u, 16u, 8u, 67343u};",
        "--hex 00010000 00000000 0000007f 0000001f 0000007f 00000010 00000008 0001070f",
        " ".join(f"--{name.replace('_', '-')} {value}" for name, value in FIELDS.items()),
    ],
)
def test_ways_to_give_a_descriptor(xesim, given):
    outcome = xesim(f"tdesc --dtype fp16 --json - {given}")
    assert outcome.status == 0
    assert json.loads(outcome.out)["fields"] == FIELDS
    assert rules(outcome) == {"pvc": [], "bmg": [], "lnl": [], "ptl": [], "cri": [], "dg2": ["block2d-available"]}


def test_each_gpu_has_its_verdict(xesim):
    status, out, _ = xesim(f"tdesc {PVC_ONLY}")
    assert status == 1
    assert "pvc (Xe-HPC): legal" in out
    assert "bmg (Xe2): not legal\n  error[block2d-pitch-multiple]" in out
    assert xesim(f"tdesc {PVC_ONLY} --arch pvc").status == 0
    assert xesim(f"tdesc --dtype fp16 {DWORDS} --arch dg2").status == 1


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("--dtype fp16 --op store", "block2d-store-array-length"),
        ("--dtype fp16 --transpose", "block2d-transpose-element"),
        ("--dtype fp32 --vnni", "block2d-vnni-element"),
    ],
)
def test_the_message_matters(xesim, options, rule):
    assert rule in rules(xesim(f"tdesc {options} --json - {DWORDS}"))["pvc"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("1 2 3", "got 3"),
        ("--height 4", "missing: --width-bytes, --pitch-bytes, --block-width, --block-height"),
        (f"{DWORDS} --x 4", "either the dwords or the fields"),
        (DWORDS.replace("127", "7f"), "7f looks hexadecimal"),
        (DWORDS.replace("0x10000", "0x100000000"), "does not fit in a dword"),
        (DWORDS.replace("31", "many"), "'many' is not an integer"),
    ],
)
def test_bad_input(xesim, given, message):
    status, out, err = xesim(f"tdesc --dtype fp16 {given}")
    assert (status, out) == (2, "")
    assert message in err
