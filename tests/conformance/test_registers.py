"""Random numbers, dropout and register shuffles."""

import xesim as xe
from tests.conformance.cases import DTYPES, pattern, replays, tile_desc


@replays("rand")
def test_rand(case):
    rand = xe.Rand(case["seed"], case["subseq"], case["offset"], case["params"]["SIMD"], case["params"]["round"])
    assert [rand.rand().numpy().tolist() for _ in case["values"]] == case["values"]


@replays("dropout")
def test_dropout(case):
    size, numbers = case["params"]["SZ"], (case[name] for name in ("seed", "subseq", "offset", "threshold", "scale"))
    dropout = xe.DropoutFwd(size, *numbers, random_simd=case["params"]["random_simd"])
    output, masks = b"", []
    for values in pattern(size * len(case["masks"]), xe.fp32, 0, "values").reshape(-1, size):
        output += dropout.process(values).numpy().tobytes()
        masks.append("".join(map(str, dropout.get_mask().numpy())))
    assert masks == case["masks"]
    assert output.hex() == case["output"]["hex"]


@replays("register_ops")
def test_register_ops(case):
    params, function = case["params"], case["function"]
    desc, dtype = tile_desc(params), DTYPES[params["dtype"]]
    linear = (
        xe.TileDesc(desc.tile_size_x, desc.tile_size_y, desc.tile_size_x, desc.tile_size_y, "linear")
        if "linear" in function
        else None
    )
    source_desc = {
        "row_broadcast": xe.TileDesc(desc.tile_size_x, 1, desc.block_size_x, 1),
        "layout_convert_from_linear": linear,
    }.get(function, desc)
    result = source = xe.Tile(dtype, source_desc)
    source.reg = pattern(source.reg.size, dtype, 0, case["fill"])
    if function in ("vnni_convert", "vnni_reverse"):
        getattr(xe, function)(source)
    else:
        result = xe.Tile(
            DTYPES[params.get("dtype_dst", params["dtype"])], linear if function.endswith("to_linear") else desc
        )
        getattr(xe, "layout_convert" if linear else function)(result, source)
    assert result.reg.numpy().tobytes().hex() == case["reg"]["hex"]
