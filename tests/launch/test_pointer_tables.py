"""A list of arrays is a table of pointers, each bounded by its own array."""

import numpy as np
import pytest

import xesim as xe

both_ways = pytest.mark.parametrize("debug", [False, True])
DESC = xe.TileDesc(16, 8, 16, 8)


@xe.kernel
def doubled(item, sources: xe.PointerTable, targets: xe.PointerTable, order):
    """Each work-group takes one matrix, of any size, in tiles."""
    which = xe.load_block(order + item.get_group(0), 1)[0]
    source, target = xe.MemDesc(sources[which]), xe.MemDesc(targets[which])
    tile = xe.Tile(sources.dtype, DESC)
    for y in range(0, source.height, 8):
        for x in range(0, source.width, 16):
            xe.tile_load(tile, xe.MemPayload(source.moved(x, y), DESC, "block_2d"))
            tile.reg = tile.reg * 2
            xe.tile_store(tile, xe.MemPayload(target.moved(x, y), DESC, "block_2d"))


def problem(shapes=((9, 32), (0, 16), (1, 20), (17, 48))):
    sources = [np.random.default_rng(0).standard_normal(each).astype(np.float32) for each in shapes]
    return sources, [np.zeros_like(each) for each in sources], np.arange(len(shapes), dtype=np.int32)[::-1].copy()


@xe.kernel
def store(item, table, which: int, step: int, offset: int):
    xe.store_block(table[which + step * item.get_group(0)] + offset, xe.full(4, 1.0))


def vectors(*lengths):
    return [np.zeros(each, np.float32) for each in lengths]


@both_ways
def test_each_pointer_has_its_own_arrays_shape(debug):
    sources, targets, order = problem()
    run = xe.launch(doubled, sources, targets, order, groups=4, debug=debug)
    assert not run.findings
    for source, target in zip(sources, targets, strict=True):
        np.testing.assert_array_equal(target, source * 2)


def test_other_shapes_need_no_new_trace_and_a_long_table_works():
    first, second = (problem([(rows + each % 3, 16) for each in range(200)]) for rows in (1, 9))
    assert xe.launch(doubled, *first, groups=200).program is xe.launch(doubled, *second, groups=200).program
    np.testing.assert_array_equal(np.concatenate(second[1]), np.concatenate(second[0]) * 2)


@both_ways
def test_a_pointer_cannot_reach_its_neighbour(debug):
    whole = np.zeros(16, np.float32)
    (finding,) = xe.launch(store, [whole[:8], whole[8:10]], 1, 0, 0, check="report", debug=debug).findings
    assert (finding.rule, finding.buffer) == ("global-out-of-bounds", "table[1]")
    assert not np.delete(whole, [8, 9]).any()


@both_ways
@pytest.mark.parametrize("which", [-1, 2, 1 << 30])
def test_an_index_outside_the_table_stops_the_thread(which, debug):
    table = vectors(4, 4)
    (finding,) = xe.launch(store, table, which, 0, 0, check="report", debug=debug).findings
    assert finding.rule == "global-out-of-bounds"
    assert finding.message == f"a pointer is loaded from table[{which}], and that table has 2"
    assert finding.line == store.__wrapped__.__code__.co_firstlineno + 2
    assert not xe.launch(store, table, which, 0, 0, check="off", debug=debug).findings
    assert not np.concatenate(table).any()


@both_ways
def test_a_known_index_is_judged_only_if_it_is_reached(debug):
    @xe.kernel
    def kernel(item, table, goes_on: int):
        for index, pointer in enumerate(table):
            xe.store_block(pointer, index + 1.0)
        if goes_on:
            xe.store_block(table[len(table)], 9.0)

    table = vectors(1, 1)
    assert not xe.launch(kernel, table, 0, debug=debug).findings
    (finding,) = xe.launch(kernel, table, 1, check="report", debug=debug).findings
    assert "table[2]" in finding.message
    assert np.concatenate(table).tolist() == [1, 2]


@both_ways
def test_groups_race_only_in_the_same_array(debug):
    table = vectors(4, 4, 4)
    run = xe.launch(store, table, 1, 1, 0, groups=2, debug=debug)
    assert [run.who_wrote(array, 0).group for array in table[1:]] == [0, 1]
    (finding,) = xe.launch(store, table, 2, 0, 0, groups=2, check="report", debug=debug).findings
    assert (finding.rule, finding.buffer) == ("global-race", "table[2]")


def test_an_array_that_is_listed_twice_is_one_memory():
    (finding,) = xe.launch(store, vectors(4) * 2, 0, 1, 0, groups=2, check="report").findings
    assert finding.rule == "global-race"


@pytest.mark.parametrize(("order", "layout"), [("C", "row_major"), ("F", "col_major")])
def test_thin_and_empty_matrices_take_the_layout_of_the_others(order, layout):
    @xe.kernel
    def kernel(item, table):
        assert xe.MemDesc(table[item.get_group(0)]).layout == layout

    xe.launch(kernel, [np.zeros(each, np.float32, order) for each in ((1, 4), (4, 1), (0, 4), (4, 4))])


@pytest.mark.parametrize(
    ("table", "error", "says"),
    [
        ([], TypeError, "must hold one array or more"),
        ([*vectors(4), 1], TypeError, "must hold one array or more"),
        ([*vectors(4), np.zeros(4, np.int32)], TypeError, r"table\[0\] is 1-D fp32 and table\[1\] is 1-D int32"),
        (vectors(4, (2, 2)), TypeError, r"table\[1\] is 2-D fp32"),
        ([*vectors(4), np.frombuffer(bytes(16), np.float32)], ValueError, r"table\[1\].*read-only"),
    ],
)
def test_refusals(table, error, says):
    with pytest.raises(error, match=says):
        xe.launch(store, table, 0, 0, 0)
