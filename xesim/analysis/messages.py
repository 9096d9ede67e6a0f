"""The messages of a run."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, overload

import attrs
import numpy as np

from xesim.analysis.places import is_shared_slm, member_at
from xesim.engine.assembly.observe import Sample, Trace
from xesim.engine.log import Binding, Entry, Log, unpack
from xesim.hardware.block2d import surface_field
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array, int64, uint32
from xesim.hardware.messages import KINDS, MASKED, BarrierEvent, Message, label_of
from xesim.ir import operations as ops

_TEXTS = ("kind", "buffer", "file", "pred", "l1", "l2")
_COLUMNS = [each.name for each in attrs.fields(Message) if each.name not in ("offsets", "data", "found")]


class Messages(Sequence[Message]):
    """Every message, group by group, and within a group in the order sent.

    `len` and `counts` always work. The messages themselves are kept only by `trace=True`.
    """

    def __init__(self, log: Log, *, traced: bool, entries: list[Entry] | None = None) -> None:
        self._log, self._traced, self._chosen = log, traced, entries

    def counts(self) -> dict[str, int]:
        """How many were sent of each kind."""
        if self._chosen is not None:
            return dict(sorted(Counter(sent_by(each).kind for each in self._chosen).items()))
        counts: Counter[str] = Counter()
        for (op, _), visit in self._log.visits.items():
            if isinstance(op, ops.Send):
                counts[op.kind] += visit.count
        return dict(sorted(counts.items()))

    @property
    def is_cut(self) -> bool:
        """Whether the trace outgrew its limit, so that it lacks the later messages."""
        return self._log.is_cut

    @functools.cached_property
    def _entries(self) -> list[Entry]:
        if self._chosen is not None:
            return self._chosen
        if not self._traced and len(self):
            raise ValueError("this run counted its messages and did not keep them; launch with trace=True")
        return message_entries(self._log)

    def filter(
        self,
        *,
        group: int | None = None,
        thread: int | None = None,
        line: int | None = None,
        buffer: str | None = None,
        kind: str | None = None,
    ) -> Messages:
        """Those that match all that is given."""
        if kind is not None and kind not in KINDS:
            raise ValueError(f"there is no message kind {kind!r}; this run has {', '.join(self.counts()) or 'none'}")
        wanted = (group, thread, line, kind)

        def matches(entry: Entry) -> bool:
            own = (entry.group, entry.thread, entry.instruction.origin.line, sent_by(entry).kind)
            return all(each is None or each == actual for each, actual in zip(wanted, own, strict=True)) and (
                buffer is None or buffer in (name := binding_of(entry, self._log).buffer.name, label_of(name))
            )

        return Messages(self._log, traced=True, entries=list(filter(matches, self._entries)))

    def to_records(self) -> Array:
        """A numpy record array with a row for each, which pandas takes. A number that a kind lacks is NaN."""
        messages = list(self)
        columns = {name: [getattr(each, name) for each in messages] for name in _COLUMNS}
        arrays = [
            np.array([each or "" for each in column], str)
            if name in _TEXTS
            else np.array(column, float if None in column else int)
            for name, column in columns.items()
        ]
        records: Array = np.rec.fromarrays(
            arrays, dtype=[(name, each.dtype) for name, each in zip(columns, arrays, strict=True)]
        )
        return records

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.to_records()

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


def sent_by(entry: Entry) -> Any:
    assert isinstance(entry.instruction.op, Trace | Sample)
    return entry.instruction.op.of


def binding_of(entry: Entry, log: Log) -> Binding:
    """The buffer that a message went to, which is its first operand, or the one member of it that it stayed in."""
    (index,) = unpack(entry.raw, entry.instruction.operands[:1])
    whole = log.bindings[int(index[0])]
    return _narrowed(whole, decode(entry, log)) if is_shared_slm(whole) else whole


def _narrowed(whole: Binding, message: Message) -> Binding:
    addresses = message.byte_addresses()
    reached = addresses[addresses > MASKED] - whole.address
    if not reached.size:
        return whole
    first, last = (member_at(whole.buffer, int(each)) for each in (reached.min(), reached.max()))
    return first if first and first is last else whole


def message_entries(log: Log) -> list[Entry]:
    return [entry for entry in log.entries(Trace) if isinstance(sent_by(entry), ops.Send)]


def messages_in(log: Log) -> list[Message]:
    return [decode(entry, log) for entry in message_entries(log)]


def barriers_in(log: Log) -> list[BarrierEvent]:
    return [
        BarrierEvent(
            entry.group,
            entry.thread,
            re.sub(r"\B(?=[A-Z])", "_", type(sent_by(entry)).__name__).lower(),
            int(entry.values[0][0]) if entry.instruction.operands else None,
            entry.instruction.origin.file,
            entry.instruction.origin.line,
            entry.order,
        )
        for entry in log.entries(Trace)
        if not isinstance(sent_by(entry), ops.Send)
    ]


def static_fields(op: ops.Send) -> dict[str, Any]:
    """Those of a message's fields that are known while tracing."""
    fields = {"kind": op.kind, "elem_bytes": op.elem_bytes, "l1": op.hints.l1, "l2": op.hints.l2}
    if isinstance(op, ops.SendBlock2d):
        block = op.block
        fields |= {"w": block.width, "h": block.height, "array_len": block.array_len, "reg_bytes": op.reg_bytes}
        return fields | {"transpose": block.transpose, "vnni": block.vnni}
    return fields | ({"count": op.count} if isinstance(op, ops.SendBlock1d) else {"vector": op.vector})  # type: ignore[attr-defined]


def decode(entry: Entry, log: Log) -> Message:
    op, origin, values = sent_by(entry), entry.instruction.origin, entry.values
    operands = op.named(values)
    binding, fields = log.bindings[int(operands["buffer"][0])], static_fields(op)
    address_type = uint32 if op.space is MemSpace.local else int64
    start = binding.address + int(operands["offset"][0])
    if isinstance(op, ops.SendBlock2d):
        *sizes, x, y = (int(operands[name][0]) for name in op.SURFACE)
        fields |= {"base": address_type.wrap(start), "x": x, "y": y}
        fields |= zip(("width_bytes", "height", "pitch_bytes"), map(surface_field, sizes), strict=True)
    elif isinstance(op, ops.SendBlock1d):
        fields["addr"] = address_type.wrap(start)
    else:
        addresses = (operands["offsets"] + np.int64(int64.wrap(start))).astype(address_type.dtype).tolist()
        fields |= {"addr": addresses[0], "offsets": [each - addresses[0] for each in addresses]}
        fields["pred"] = "".join("01"[each] for each in operands["predicates"].tolist())
    kind = KINDS[op.kind]
    if isinstance(entry.instruction.op, Trace) and kind.action != "prefetch":
        result = values[-1].view(np.uint8)  # a trace has it after the operands
        fields["data"] = operands["data"].view(np.uint8) if kind.sends else result
        fields["found"] = result if kind.action == "atomic" else None
    fields |= {"group": entry.group, "thread": entry.thread, "order": entry.order}
    message = Message(buffer=binding.buffer.name, file=origin.file, line=origin.line, **fields)
    return attrs.evolve(message, buffer=_narrowed(binding, message).buffer.name) if is_shared_slm(binding) else message
