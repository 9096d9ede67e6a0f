"""`load_launch`, which needs no ocloc. The sample was saved from tests/driver/programs/sample.py.

It stands for the files that users have kept, so it is never made again. A new version of the format adds another.
"""

import io
import json
import linecache
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import xesim as xe
from xesim.driver import archive

SAMPLE = Path(__file__).with_name("version_1.xesim")


@pytest.fixture(autouse=True)
def without_ocloc(monkeypatch):
    monkeypatch.setenv("XESIM_OCLOC", "absent")


@pytest.fixture
def altered(tmp_path):
    """The sample with some fields of its manifest changed, or without a member."""

    def write(without=None, **fields):
        with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(tmp_path / "altered.xesim", "w") as new:
            members = {name: old.read(name) for name in old.namelist() if name != without}
            members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | fields)
            for name, data in members.items():
                new.writestr(name, data)
        return tmp_path / "altered.xesim"

    return write


def test_the_sample_runs_on_the_memory_that_it_had():
    for _ in range(2):
        run = xe.load_launch(SAMPLE)
        assert run.arrays["part"].tolist() == (np.arange(8) + 10 * np.arange(8)[::-1] + 100).tolist()
        assert run.arrays["whole"][32:40].tolist() == run.arrays["part"].tolist()


def test_the_sample_gives_its_findings_at_its_lines():
    assert {(each.rule, each.party.source) for each in xe.load_launch(SAMPLE).findings} == {
        ("global-uninitialized-read", "whole[8 + i] = fresh[1 + i];"),
        ("use-after-free", "freed[i] = 1;"),
        ("host-pointer", "hosts[i] = 1;"),
    }


def test_the_sample_can_be_explored(tmp_path):
    run = xe.load_launch(SAMPLE)
    assert run.who_wrote("whole", 32).line == 7
    assert [each.line for each in run.who_read("whole", 3)] == [7]
    run.save_html(tmp_path / "run.html")
    assert "<script" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_it_takes_the_options_of_launch():
    with pytest.raises(xe.KernelError) as raised:
        xe.load_launch(SAMPLE, check="raise", allow=["use-after-free", "global-uninitialized-read"])
    assert [each.rule for each in raised.value.findings] == ["host-pointer"]


def test_a_newer_file_asks_for_a_newer_xesim(altered):
    with pytest.raises(ValueError, match=r"version 99 of its format.*install a newer xesim"):
        xe.load_launch(altered(version=99))


def test_another_kind_of_file_is_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", np.zeros(1))
    for path in tmp_path / "arrays.npz", Path(__file__):
        with pytest.raises(ValueError, match=f"{path.name} is not a saved xesim launch"):
            xe.load_launch(path)


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_SAVED_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit is 1,000"):
        xe.load_launch(SAMPLE)


@pytest.mark.parametrize(
    "change",
    [
        {"without": "memory/0"},
        {"without": "binary"},
        {"kernel": "absent"},
        {"arch": "skl"},
        {"arguments": []},
        {"arguments": [4] * 7},
        {"arguments": ["00"] * 7},
        {"global_size": "wide"},
        {"regions": [{"kind": "device", "address": 0, "nbytes": 1 << 40, "place": [0, 0], "via": "", "history": ""}]},
        {"regions": [{"kind": "device", "address": -1, "nbytes": 4, "place": [0, 0], "via": "", "history": ""}]},
        {"sources": 3},
    ],
    ids=lambda change: str(change)[:40],
)
def test_a_file_with_a_wrong_part_is_refused(altered, change):
    with pytest.raises(ValueError, match=r"altered\.xesim is damaged"):
        xe.load_launch(altered(**change))


def test_damaged_bytes_are_refused_or_do_no_harm(tmp_path):
    whole, draw, refusals = SAMPLE.read_bytes(), random.Random(0), []
    for trial in range(40):
        damaged, at = io.BytesIO(whole), draw.randrange(len(whole))
        damaged.seek(at)
        damaged.truncate() if trial % 2 else damaged.write(bytes([whole[at] ^ 0x10]))
        (path := tmp_path / "damaged.xesim").write_bytes(damaged.getvalue())
        try:
            assert len(xe.load_launch(path, trace=False).findings) == 3
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 30
    assert all(each.startswith(f"{path} is ") for each in refusals)


def test_a_file_cannot_replace_the_source_of_python_code(altered):
    xe.load_launch(altered(sources={__file__: ["import os\n"]}))
    assert linecache.getline(__file__, 1).startswith('"""`load_launch`')
