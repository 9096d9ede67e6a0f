"""The messages of a run."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from xesim.engine.assembly.expand import Trace
from xesim.engine.log import Entry, Log
from xesim.hardware.block2d import surface_field
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import int64, uint32
from xesim.hardware.messages import Message
from xesim.ir import operations as ops


class Messages(Sequence[Message]):
    """Every message, group by group, and within a group in the order sent.

    `len` and `counts` always work. The messages themselves are kept only by `trace=True`.
    """

    def __init__(self, log: Log, *, traced: bool) -> None:
        self._log, self._traced = log, traced

    def counts(self) -> dict[str, int]:
        """How many were sent of each kind."""
        counts: Counter[str] = Counter()
        for (op, _), visits in self._log.visits.items():
            if isinstance(op, ops.Send) and visits:
                counts[op.kind] += visits
        return dict(sorted(counts.items()))

    @property
    def is_cut(self) -> bool:
        """Whether the trace outgrew its limit, so that it lacks the later messages."""
        return self._log.is_cut

    @functools.cached_property
    def _entries(self) -> list[Entry]:
        if not self._traced and len(self):
            raise ValueError("this run counted its messages and did not keep them; launch with trace=True")
        return self._log.entries(Trace)

    def __len__(self) -> int:
        return len(self._entries) if self._traced and self.is_cut else sum(self.counts().values())

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [decode(entry, self._log) for entry in self._entries[index]]
        return decode(self._entries[index], self._log)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.counts().items())
        return f"<Messages: {kinds or 'none'}{'; the trace was cut' * self.is_cut}>"


def messages_in(log: Log) -> list[Message]:
    return [decode(entry, log) for entry in log.entries(Trace)]


def decode(entry: Entry, log: Log) -> Message:
    assert isinstance(entry.instruction.op, Trace)
    op, origin = entry.instruction.op.message, entry.instruction.origin
    which, offset, *rest = entry.values
    binding = log.bindings[int(which[0])]
    wrap = uint32.wrap if op.space is MemSpace.local else int64.wrap
    start = binding.address + int(offset[0])
    fields: dict[str, Any]
    if isinstance(op, ops.SendBlock2d):
        width, height, pitch, x, y = (int(each[0]) for each in rest[:5])
        block = op.block
        fields = {"x": x, "y": y, "w": block.width, "h": block.height, "array_len": block.array_len}
        fields |= {"transpose": block.transpose, "vnni": block.vnni, "reg_bytes": op.reg_bytes, "base": wrap(start)}
        fields |= zip(("width_bytes", "height", "pitch_bytes"), map(surface_field, (width, height, pitch)), strict=True)
    elif isinstance(op, ops.SendBlock1d):
        fields = {"addr": wrap(start), "count": op.count}
    else:
        assert isinstance(op, ops.SendLanes | ops.SendAtomic)
        addresses = [wrap(start + each) for each in rest[0].tolist()]
        fields = {"addr": addresses[0], "offsets": [each - addresses[0] for each in addresses], "vector": op.vector}
        fields["pred"] = "".join("01"[each] for each in rest[1].tolist())
    if isinstance(op, ops.SendAtomic):
        fields["data"] = rest[2].view(np.uint8)
    elif isinstance(op, ops.Transfer) and op.action != "prefetch":
        fields["data"] = rest[-1].view(np.uint8)
    return Message(
        kind=op.kind,
        elem_bytes=op.elem_bytes,
        l1=op.hints.l1,
        l2=op.hints.l2,
        buffer=binding.buffer.name,
        group=entry.group,
        thread=entry.thread,
        file=origin.file,
        line=origin.line,
        **fields,
    )
