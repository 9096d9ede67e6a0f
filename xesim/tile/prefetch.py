"""The payload of `tile_prefetch`."""

from __future__ import annotations

import operator

from xesim.hardware.choices import MemSpace
from xesim.hardware.errors import ConfigError
from xesim.lang.numeric import Int, integer
from xesim.tile.desc import TileDesc
from xesim.tile.mem_desc import MemDesc
from xesim.tile.payload import Payload, check_descriptors
from xesim.tile.plans.prefetch import Prefetch1dPlan, Prefetch2dPlan, PrefetchPlan


class PrefetchPayload(Payload):
    """Thread `coop_id`'s share of a tile that `num_coop` threads prefetch together."""

    def __init__(self, mem_desc: MemDesc, tile_desc: TileDesc, num_coop: int = 1, coop_id: Int = 0) -> None:
        check_descriptors(mem_desc, tile_desc)
        if operator.index(num_coop) < 1:
            raise ConfigError(f"make num_coop at least 1, not {num_coop}")
        kind = PrefetchPlan
        if mem_desc.space is MemSpace.global_:
            kind = Prefetch1dPlan if tile_desc.tile_size_y == 1 else Prefetch2dPlan
        plan = kind(mem_desc.dtype, tile_desc, mem_desc.layout, mem_desc.alignment, operator.index(num_coop))
        super().__init__(plan, plan.share(plan.start(mem_desc), integer(coop_id, "coop_id")))
