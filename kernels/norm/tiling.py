"""How the layer norm shares out its rows."""

from __future__ import annotations

import attrs

import xesim as xe

from ..host import ceil_div

_MAX_THREADS = 32
_FEW_GROUPS, _MAX_GROUPS = 64, 2048
_ROWS_PER_THREAD = 16
"""Beyond the first few work-groups, each thread is left this many rows, over which it keeps its weights."""
_ROWS_PER_GROUP = 4
_CHUNK = 512
"""2 KiB of fp32, so that a chunk, its weights and a fused op's temporaries fit in registers. With no op, twice that."""
_RAGGED_CHUNK = 64


@attrs.frozen(kw_only=True)
class LayerNormTiling:
    """XeTLA's `layer_norm_attr_t`.

    A work-group takes `wg_tile_m` rows at a time, and `wg_num_m` work-groups take turns down the matrix. Each thread
    takes `sg_tile_n` of a row's `wg_tile_n` elements, `chunk_size` at a time. With one chunk the row stays in
    registers, and with more it is loaded three times.

    Attributes:
        sg_tile_m, wg_num_n: XeTLA has these too, and both must be 1.
    """

    wg_tile_n: int
    wg_tile_m: int = 1
    sg_tile_n: int = attrs.field(default=attrs.Factory(lambda self: self.wg_tile_n, takes_self=True))
    sg_tile_m: int = 1
    wg_num_m: int = 1
    wg_num_n: int = 1
    chunk_size: int = attrs.field(default=attrs.Factory(lambda self: self.sg_tile_n, takes_self=True))

    def __attrs_post_init__(self) -> None:
        if min(attrs.astuple(self)) < 1:
            raise xe.ConfigError(f"{self}: make every size at least 1")
        threads = self.threads_per_row
        for is_wrong, advice in (
            (self.sg_tile_m != 1, "a thread handles one row at a time; make sg_tile_m 1"),
            (self.wg_num_n != 1, "work-groups cannot share a row; make wg_num_n 1"),
            (self.wg_tile_n % self.sg_tile_n, "make wg_tile_n a multiple of sg_tile_n"),
            (self.sg_tile_n % self.chunk_size, "make sg_tile_n a multiple of chunk_size"),
            (threads > _MAX_THREADS or threads & (threads - 1), "make wg_tile_n / sg_tile_n 1, 2, 4, 8, 16 or 32"),
        ):
            if is_wrong:
                raise xe.ConfigError(f"{self}: {advice}")

    @property
    def threads_per_row(self) -> int:
        """How many threads share a row."""
        return self.wg_tile_n // self.sg_tile_n

    @property
    def n_chunks(self) -> int:
        """How many chunks a thread takes of a row."""
        return self.sg_tile_n // self.chunk_size

    @classmethod
    def choose(cls, rows: int, columns: int, arch: xe.Arch | str = "pvc", *, is_fused: bool = True) -> LayerNormTiling:
        """As few threads to a row as keep it in registers. A row that has no good divisor is padded, for one thread."""
        arch = xe.get_arch(arch)
        longest = _CHUNK * arch.register_bytes // 64 * (1 if is_fused else 2)
        threads = 1
        while (
            arch.has_named_barriers
            and columns > threads * longest
            and columns % (threads * 8) == 0
            and threads < _MAX_THREADS
        ):
            threads *= 2
        share = columns // threads
        chunk = max((size for size in range(4, min(share, longest) + 1, 4) if share % size == 0), default=0)
        if chunk < min(share, _RAGGED_CHUNK // 2):
            threads, chunk = 1, min(ceil_div(columns, 16) * 16, _RAGGED_CHUNK)
            share = ceil_div(columns, chunk) * chunk
        wg_tile_m = min(_ROWS_PER_GROUP, _MAX_THREADS // threads)
        bands = max(ceil_div(rows, wg_tile_m), 1)
        wg_num_m = min(max(bands // _ROWS_PER_THREAD, _FEW_GROUPS), bands, _MAX_GROUPS)
        return cls(wg_tile_n=share * threads, wg_tile_m=wg_tile_m, sg_tile_n=share, wg_num_m=wg_num_m, chunk_size=chunk)
