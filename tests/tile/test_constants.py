"""A payload offers XeTLA's constants, and nothing else of its plan."""

import numpy as np

import xesim as xe


def test_a_payload_lists_its_own_constants_and_hides_the_rest():
    memory, desc = xe.MemDesc(np.zeros((32, 64), np.float16)), xe.TileDesc(32, 16, 16, 16)
    blocks, lanes = (xe.MemPayload(memory, desc, kind) for kind in ("block_2d", "unaligned_2d"))
    assert (blocks.tile_bytes, blocks.block_bytes) == (32 * 16 * 2, 16 * 16 * 2)
    assert "num_channel" in set(dir(lanes)) - set(dir(blocks))
    assert not hasattr(lanes, "lane_steps")
