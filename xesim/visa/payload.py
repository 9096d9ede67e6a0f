"""Lays out what a driver gives each thread: r0, the thread's local ids, and then what all threads share."""

from __future__ import annotations

import functools
import struct

import numpy as np

from xesim.hardware.layouts import round_up
from xesim.visa.errors import NotModelledError
from xesim.visa.info import Field, KernelInfo
from xesim.visa.ranges import NdRange, local_ids

_IMPLICIT_ARGUMENTS = struct.Struct("<4B3I3QQ3QQ3I4xQQ")
_TABLE_CHANNELS = 16
"""The table of local ids has room for at least so many in each thread."""


class Layout:
    """Where the fields of one kernel lie, as the offsets of `.input` count."""

    def __init__(self, info: KernelInfo, register_bytes: int) -> None:
        for field in info.thread_fields:
            if field.kind not in ("local_id", "packed_local_ids"):
                raise NotModelledError(f"{info.name} takes {field.kind} from the driver, which xesim does not model")
        self._info, self._register_bytes = info, register_bytes
        ends = (each.offset + each.nbytes for each in info.thread_fields)
        self.thread_bytes = round_up(max(ends, default=0), register_bytes)
        self.fields = [part._replace(offset=self._place(part)) for field in info.fields for part in self._split(field)]
        ends = (each.offset + each.nbytes for each in self.fields)
        self.nbytes = round_up(max([register_bytes + self.thread_bytes, *ends]), register_bytes)
        self.make_thread_payloads = functools.lru_cache(maxsize=16)(self._make_thread_payloads)

    def _split(self, field: Field) -> list[Field]:
        """In two, if the inline data ends inside it."""
        head = self._info.inline_bytes - field.offset
        if not 0 < head < field.nbytes:
            return [field]
        rest = field._replace(offset=field.offset + head, source_offset=field.source_offset + head)
        return [field._replace(nbytes=head), rest._replace(nbytes=field.nbytes - head)]

    def _place(self, field: Field) -> int:
        """The inline data arrives apart from the rest, and fills its register."""
        inline, start = self._info.inline_bytes, self._register_bytes + self.thread_bytes
        return start + field.offset + (round_up(inline, self._register_bytes) - inline) * (field.offset >= inline)

    def _make_thread_payloads(self, local_size: tuple[int, ...]) -> bytes:
        info = self._info
        ids = local_ids(local_size, info.walk_order, info.simd)
        payloads = np.zeros((len(ids), self.thread_bytes // 2), np.uint16)
        for field in info.thread_fields:
            # Each axis starts a register, unless they are packed.
            pitch = round_up(info.simd, self._register_bytes // 2) if field.kind == "local_id" else info.simd
            for axis in range(min(field.nbytes // (2 * pitch), 3)):
                start = field.offset // 2 + axis * pitch
                payloads[:, start : start + info.simd] = ids[:, axis]
        return payloads.tobytes()


def describe_range(shape: NdRange) -> dict[str, bytes]:
    """The fields that say what is launched, by their kind."""
    sizes = {
        "local_size": shape.local_size,
        "enqueued_local_size": shape.local_size,
        "global_size": shape.global_size,
        "group_count": shape.group_counts,
        "global_id_offset": shape.global_offset,
        "work_dimensions": (shape.dimensions,),
    }
    return {kind: b"".join((each % (1 << 32)).to_bytes(4, "little") for each in sizes[kind]) for kind in sizes}


def make_id_table(info: KernelInfo, shape: NdRange) -> bytes:
    """Where a function that is reached by a stack call finds its local ids."""
    ids = local_ids(shape.local_size, info.walk_order, info.simd)
    spare = 0 if info.simd == 1 else max(_TABLE_CHANNELS - info.simd, 0)
    return np.pad(ids, ((0, 0), (0, 0), (0, spare))).tobytes()


def make_implicit_arguments(info: KernelInfo, shape: NdRange, *, printed: int, id_table: int, asserted: int) -> bytes:
    """Where such a function finds all else. The keywords are addresses."""
    return _IMPLICIT_ARGUMENTS.pack(
        *(_IMPLICIT_ARGUMENTS.size, 0, shape.dimensions, info.simd),
        *(*shape.local_size, *shape.global_size, printed, *shape.global_offset, id_table),
        *(*shape.group_counts, 0, asserted),
    )
