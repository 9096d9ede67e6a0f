import xesim as xe
from tests.conformance.cases import assert_tags_found, replays, small_payload, tile_desc


def constants(owner, names):
    """Types are recorded by their size."""
    is_type = {name: name.endswith("dtype_bytes") for name in names}
    return {
        name: getattr(owner, name.removesuffix("_bytes")).itemsize if is_type[name] else getattr(owner, name)
        for name in names
    }


@replays("tile_desc")
def test_tile_desc(case):
    desc = tile_desc(case["params"])
    assert constants(desc, case["derived"]) == case["derived"]
    assert {space: xe.msg_type_v(desc, space) for space in case["msg_type_v"]} == case["msg_type_v"]
    column_major = case["msg_type_query_col_major"]
    assert {space: xe.msg_type_v(desc, space, "col_major") for space in column_major} == column_major


@replays("payload_constants")
def test_payload_constants(case):
    with xe.immediate():
        assert constants(small_payload(case["params"]), case["derived"]) == case["derived"]


@replays("cooperative_load_helper")
def test_cooperative_load_helper(case):
    params = case["params"]
    with xe.immediate() as session:
        helper = xe.CooperativeLoadHelper(tile_desc(params), params["mem_layout"], params["num_cooperative_wg"])
        offsets = [[helper.get_offset_x(each), helper.get_offset_y(each)] for each in range(len(case["offsets"]))]
    assert constants(helper, case["derived"]) == case["derived"]
    assert helper.co_tile_desc == tile_desc(case["derived"])
    assert offsets == case["offsets"]
    assert_tags_found(case, session.findings)
