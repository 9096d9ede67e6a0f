"""The work-items of a launch, and how they are dealt to threads."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from xesim.hardware.arch import Arch, smallest_mode
from xesim.hardware.dtypes import Array
from xesim.hardware.errors import ConfigError
from xesim.hardware.layouts import round_up
from xesim.visa.info import KernelInfo

MAX_WORK_ITEMS = 1024
"""In a work-group."""
_USUAL_WORK_ITEMS = 256


@attrs.frozen
class NdRange:
    """Each size has three axes, with the fastest first, as in OpenCL."""

    dimensions: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]

    @classmethod
    def of(
        cls,
        info: KernelInfo,
        arch: Arch,
        global_size: Sequence[int],
        local_size: Sequence[int] | None = None,
        global_offset: Sequence[int] | None = None,
    ) -> NdRange:
        """Refuses what a driver would refuse."""
        for name, given in ("local_size", local_size), ("global_offset", global_offset):
            if given is not None and len(given) != len(global_size):
                raise ValueError(f"{name}={given} and global_size={global_size} must have the same number of axes")
        whole = _pad(global_size, 1)
        local = choose_local_size(info, arch, whole) if local_size is None else _pad(local_size, 1)
        shown = local[: len(global_size)]
        if info.required_local_size not in (None, local):
            raise ValueError(
                f"{info.name} has reqd_work_group_size{info.required_local_size}, and was given local_size={shown}"
            )
        if any(total % part for total, part in zip(whole, local, strict=True)):
            wanted = f"local_size={shown}" if local_size else f"{info.name}'s reqd_work_group_size{local}"
            rounded = tuple(round_up(total, part) for total, part in zip(global_size, shown, strict=True))
            raise ValueError(
                f"global_size={global_size} is not a multiple of {wanted}; round it up to {rounded}, and have the "
                "kernel skip the work-items that are too many"
            )
        if math.prod(local) > (most := most_work_items(info, arch)):
            raise ConfigError(
                f"local_size={shown} is {math.prod(local):,} work-items, and on {arch} a work-group of {info.name} can "
                f"have {most:,}, with {info.simd} in each thread and {info.registers} registers (workgroup-threads)"
            )
        return cls(len(global_size), whole, local, _pad(global_offset or (), 0))

    @property
    def group_counts(self) -> tuple[int, ...]:
        return tuple(total // part for total, part in zip(self.global_size, self.local_size, strict=True))

    @property
    def work_items(self) -> int:
        """In a work-group."""
        return math.prod(self.local_size)

    def count_threads(self, simd: int) -> int:
        return -(-self.work_items // simd)


def most_work_items(info: KernelInfo, arch: Arch) -> int:
    """In a work-group of this kernel."""
    threads = smallest_mode(arch, info.registers * arch.register_bytes).group_threads
    return min(threads * info.simd, MAX_WORK_ITEMS)


def choose_local_size(info: KernelInfo, arch: Arch, global_size: Sequence[int]) -> tuple[int, ...]:
    """The kernel's required size, or else the largest divisors that make up to 256 work-items, fastest axis first."""
    if info.required_local_size:
        return info.required_local_size
    room, sizes = min(_USUAL_WORK_ITEMS, most_work_items(info, arch)), []
    for total in _pad(global_size, 1):
        sizes.append(next(size for size in range(min(room, total), 0, -1) if total % size == 0))
        room //= sizes[-1]
    return tuple(sizes)


def local_ids(local_size: Sequence[int], walk_order: Sequence[int], simd: int) -> Array:
    """By thread, axis and channel. A channel with no work-item has zeros."""
    slowest_first = walk_order[::-1]
    walked = np.indices([local_size[axis] for axis in slowest_first], np.uint16).reshape(3, -1)
    ids = np.zeros((3, -(-walked.shape[1] // simd) * simd), np.uint16)
    ids[list(slowest_first), : walked.shape[1]] = walked
    return ids.reshape(3, -1, simd).transpose(1, 0, 2)


def _pad(sizes: Sequence[int], filler: int) -> tuple[int, ...]:
    return (*sizes, filler, filler, filler)[:3]
