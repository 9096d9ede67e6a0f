import numpy as np
import pytest

import xesim as xe
from tests.conformance.cases import DTYPES, layer_norm_tiling, replays, small_payload, tile_desc

ADVICE = r"\b(make|use|load|describe|choose|accumulate|declare)\b"


def access(function):
    return lambda params: function(xe.Tile(DTYPES[params["dtype"]], tile_desc(params), 0), small_payload(params))


def layer_norm(params):
    kind, shape = params["ln_fwd_fused_kind"], (2, params["wg_tile_n"])
    x, row = np.ones(shape, np.float32), np.ones(shape[1], np.float32)
    arrays = {"bias": row, "residual": x} if kind.startswith("bias") else {}
    arrays |= {"mask": np.zeros(shape, np.uint8)} if kind != "none" else {}
    xe.kernels.layer_norm(x, row, row, x.copy(), fused=kind, tiling=layer_norm_tiling(params), **arrays)


ATTEMPTS = {
    "tile_desc_t": tile_desc,
    "tile_load": access(xe.tile_load),
    "tile_store": access(xe.tile_store),
    "cooperative_load_helper_t": lambda params: xe.CooperativeLoadHelper(
        tile_desc(params), params["mem_layout"], params["num_cooperative_wg"]
    ),
    "layer_norm_fwd_t": layer_norm,
}


@replays(lambda case: case["family"] == "rejected" and case["subject"] != "copy_payload")
def test_is_a_config_error_that_says_what_to_change(case):
    with xe.immediate(), pytest.raises(xe.ConfigError, match=ADVICE):
        ATTEMPTS[case["subject"]](case["params"])


@replays(lambda case: case["family"] == "rejected" and case["subject"] == "copy_payload")
def test_a_payload_can_be_copied(case):
    payload = small_payload(case["params"])
    twin = payload.copy()
    twin.update_tdesc(8, "y_dir")
    tile = xe.Tile(payload.dtype, payload.tile_desc)
    assert [xe.tile_load(tile, each).messages[0].y for each in (payload, twin)] == [0, 8]
