import os
import subprocess
import sys

import pytest

from tests.conformance.cases import FOLDER, all_cases, moves_memory

REPLAYED = {
    "tile_desc",
    "payload_constants",
    "cooperative_load_helper",
    "rejected",
    "rand",
    "dropout",
    "register_ops",
    "layer_norm",
}


def test_the_folder_has_cases():
    assert all_cases(), f"no recordings in {FOLDER}"


@pytest.mark.slow
def test_an_empty_folder_fails(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"{__file__}::test_the_folder_has_cases"]
    done = subprocess.run(command, env=os.environ | {"XESIM_RECORDINGS": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"no recordings in {tmp_path}" in done.stdout


def test_every_family_has_a_replay():
    assert {case["family"] for case in all_cases() if not moves_memory(case)} <= REPLAYED
