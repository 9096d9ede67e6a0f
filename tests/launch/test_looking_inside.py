"""`probe`, `print`, the program's text, and what `debug=True` adds."""

import re

import numpy as np
import pytest

import xesim as xe


def test_a_probe_records_each_thread_and_visit(launch):
    desc = xe.TileDesc(4, 2, 2, 2, "transpose_tiled")
    matrix = np.arange(8, dtype=np.float16).reshape(2, 4)

    @xe.kernel
    def look(item):
        for i in range(item.get_local_id(0) + 1):
            xe.probe("number", item.get_group(0) * 10 + i)
        xe.probe("tile", xe.Tile.from_numpy(matrix, desc))

    probes = launch(look, groups=2, threads=2).probes
    assert [(each.group, each.thread, each.visit, each.value) for each in probes["number"]] == [
        (group, thread, visit, group * 10 + visit)
        for group in (0, 1)
        for thread in (0, 1)
        for visit in range(thread + 1)
    ]
    assert (probes["tile"][0].value == matrix).all()


def show_undecorated(value):
    print("helper", value)


@xe.kernel
def talk(item, x):
    me = item.get_local_id(0)
    if me:
        print("me", me, xe.arange(3) + me, (me, "a"), sep=";")
    print(f"{x * me:.2f} {{braces}}", end="")
    print()
    show_undecorated(me)


def test_print_shows_run_time_values_per_thread(capsys):
    for _ in range(2):
        xe.launch(talk, 0.5, threads=2)
        assert capsys.readouterr().out.splitlines() == [
            "[group 0, thread 0] 0.00 {braces}",
            "[group 0, thread 0] helper 0",
            "[group 0, thread 1] me;1;[1 2 3];(1, 'a')",
            "[group 0, thread 1] 0.50 {braces}",
            "[group 0, thread 1] helper 1",
        ]


def test_print_has_a_limit(capsys):
    xe.launch(talk, 0.5, groups=10_000)
    *lines, last = capsys.readouterr().out.splitlines()
    assert len(lines) <= 1000
    assert re.search(r"\.\.\. and [\d,]+ more prints", last)


def test_debug_is_plain_python(capsys):
    @xe.kernel
    def exchange(item, out):
        me, slm = item.get_local_id(0), xe.local_memory(2, xe.int32)
        xe.store_block(slm + me, me + 5)
        print("before", int(me))
        xe.barrier()
        print("after", int(me), slm.numpy().tolist(), (xe.arange(2) + me).numpy().tolist(), out.numpy().shape)

    xe.launch(exchange, np.zeros((2, 3)), threads=2, debug=True)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["before 0", "before 1"]
    assert sorted(lines[2:]) == ["after 0 [5, 6] [0, 1] (2, 3)", "after 1 [5, 6] [1, 2] (2, 3)"]


def test_the_program_reads_in_the_users_names():
    @xe.kernel
    def add_one(item, values, count):
        for i in range(count):
            xe.store_block(values + i * 16, xe.load_block(values + i * 16, 16) + 1)
        xe.barrier()

    text = str(xe.launch(add_one, np.zeros(32, np.float32), 2).program)
    assert re.search(r"add_one.*values.*count.*loop.*block_load.*add.*block_store.*barrier", text, re.DOTALL)
    assert f"test_looking_inside.py:{add_one.__wrapped__.__code__.co_firstlineno + 3}" in text


def test_a_probe_needs_a_name_and_a_value():
    with pytest.raises(TypeError, match="name must be a string"):
        xe.probe(xe.zeros(2), "name")
