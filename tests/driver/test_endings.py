"""However a program ends, the report is given, and no process, file or shared memory is left."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.driver.running import python


@pytest.fixture
def ending(tmp_path):
    """Plays an overrun and then the scenes, and sends the signal once the program has said the word."""

    def play(scenes, word=None, number=None, send=os.kill):
        (temporary := tmp_path / "temporary").mkdir()
        program = python("scenes", "overrun", "leave_children", *scenes.split())
        with subprocess.Popen(
            [sys.executable, "-m", "xesim", "exec", "--json", tmp_path / "report.json", "--", *program],
            env=os.environ | {"TMPDIR": str(temporary)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                children = [int(process.stdout.readline().split()[1]) for _ in range(3)]
                shared = re.findall(r"rw-s .* (/.*)", Path(f"/proc/{process.pid}/maps").read_text())
                if word:
                    assert process.stdout.readline() == f"{word}\n"
                    time.sleep(0.5)
                    send(process.pid, number)
                said = process.communicate(timeout=120)[1]
            finally:
                process.terminate()
        assert [each for each in children if Path(f"/proc/{each}").exists()] == []
        assert list(temporary.iterdir()) == []
        assert all(each.startswith("/memfd:") for each in shared)  # which has no name, and so ends with its users
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["status"] == process.returncode
        assert report["findings"][0]["rule"] == "global-out-of-bounds"
        assert "3 launches of twice" in said
        return process.returncode, said

    return play


def test_ctrl_c_in_a_launch(ending):
    status, said = ending("long_launch", "launching", signal.SIGINT, os.killpg)
    assert status == 130
    assert "the program was interrupted" in said


def test_a_test_runners_signal_to_xesim_alone(ending):
    assert ending("sleep", "sleeping", signal.SIGTERM)[0] == 128 + signal.SIGTERM


def test_a_crash(ending):
    status, said = ending("crash")
    assert status == 128 + signal.SIGSEGV
    assert "killed by signal 11 (Segmentation fault)" in said
    assert "The host cannot reach device allocations" in said


def test_a_deadlock_in_a_kernel_and_then_one_of_the_host(ending):
    status, said = ending("divergent_barrier deadlock")
    assert status == 1
    assert "error[barrier-divergence]" in said
    assert "error[event-deadlock]: clWaitForEvents waits for a user event" in said
