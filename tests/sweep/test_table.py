"""A sweep as text, as a picture and in pandas."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import xesim as xe
from tests.sweep.samples import doubling, launch_double, messages


@pytest.fixture(scope="module")
def table():
    def scored(width, n, arch):
        return {"correct": doubling(n=n, width=width, arch=arch), "score": np.float32(width / 64)}

    return xe.sweep(scored, arch=["bmg"], n=[64, 80], width=[16, 32, 64], progress=False)


def test_as_text(table):
    title, common, lines, _, why = (each.splitlines() for each in str(table).split("\n\n"))
    assert title == ["Sweep of scored over 6 points: 3 ok, 1 wrong, 2 illegal"]
    assert common == ["All have arch=bmg."]
    rows = [dict(zip(lines[0].replace("cache ", "").split(), line.split(), strict=False)) for line in lines[1:]]
    assert [(row["n"], row["width"], row["legal"], row["correct"], row["score"]) for row in rows[3:]] == [
        ("80", "16", "yes", "yes", "0.25"),
        ("80", "32", "yes", "no", "0.5"),
        ("80", "64", "no", "-", "-"),
    ]
    assert rows[0]["messages"] == str(messages(64, 16))
    assert "dpas" not in rows[0]
    assert why[1].startswith("#4: 256 of 1,280 elements differ")
    assert why[-1].endswith("(likewise #5)")


def test_ranking_keeps_only_what_is_ok(table):
    assert [row.index for row in table.ranked("messages")] == [1, 0, 3]
    with pytest.raises(ValueError, match=r"no column 'speed'; there are arch, .*messages"):
        table.ranked("speed")


def test_a_tiling_that_spills_does_not_win(sweep):
    src = np.ones((64, 256), np.float16)
    tiles = [xe.TileDesc(256, 64, 32, 8), xe.TileDesc(16, 8, 16, 8), None]
    table = sweep(lambda tile: xe.kernels.copy(src, np.empty_like(src), tile=tile), tile=tiles)
    assert [each["rules"] for each in table.as_dicts()] == ["grf-budget", "", ""]
    assert table[0].cost.cache_lines < table[1].cost.cache_lines
    assert [row.index for row in table.ranked("cache_lines")] == [2, 1, 0]
    assert [each["tile.tile_size_x"] for each in table.as_dicts()] == [256, 16, None]
    assert "None" in next(line for line in str(table).splitlines() if line.startswith("2 "))


def test_in_pandas_and_json(table):
    frame = table.to_pandas()
    assert frame.query("legal and correct").sort_values("messages").width.tolist() == [32, 16, 16]
    assert frame.messages.isna().tolist() == [False, False, True] * 2
    assert table[3:].to_pandas().index.tolist() == [3, 4, 5]
    assert list(table[:0].to_pandas().query("legal").messages) == []
    assert json.loads(json.dumps(table.as_dicts()))[1]["score"] == 0.5


def test_the_users_text_stays_text(sweep):
    text = "<script>\x1b[2J&"

    def shouting(name):
        launch_double()
        if name:
            raise ValueError(name)
        return {text: text}

    bundle = sweep(shouting, name=[text, ""])._repr_mimebundle_()
    assert "".join(ElementTree.fromstring(bundle["image/svg+xml"]).itertext()).count("<script>") == 4
    assert "\x1b" not in bundle["text/plain"]


def test_a_long_table_says_that_it_is_cut(sweep):
    table = sweep(lambda n: {}[n], n=range(250))
    assert len(table.as_dicts()) == 250
    assert "Only the first 200 rows" in str(table)
    assert "And 238 other reasons" in str(table)
