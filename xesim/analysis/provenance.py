"""Who wrote or read an element, and where its value came from."""

from __future__ import annotations

import bisect
import functools
from collections import defaultdict
from typing import Any, Literal

import attrs
import numpy as np

from xesim.analysis.messages import binding_of, decode, message_entries, sent_by, static_fields
from xesim.analysis.parties import channel_of, party_at, party_of
from xesim.analysis.places import Place
from xesim.engine.assembly.observe import Follow
from xesim.engine.log import Entry, Log
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Party
from xesim.hardware.messages import KINDS, MASKED, REASONS, Message, label_of
from xesim.ir import operations as ops
from xesim.ir.program import Instruction
from xesim.ir.values import Region, Value


@attrs.frozen(kw_only=True, repr=False)
class ValueOrigin:
    """Where a value came from, past all the moves, shuffles, conversions and SLM that only carried it.

    A "load" has the `buffer`, `index` and `message`. Something "computed" has its `op` and `inputs`.

    Attributes:
        kind: How the value arose.
        group, thread: Linear ids.
        file, line: The place in the source.
    """

    kind: Literal["load", "computed", "constant", "scalar", "undefined", "clipped", "padding", "masked"]
    file: str = ""
    line: int = 0
    thread: int
    group: int
    buffer: str | None = None
    index: tuple[int, ...] | None = None
    message: Message | None = None
    op: str | None = None
    via: tuple[Message, ...] = ()
    """The SLM messages that it passed through, latest first."""
    _find_inputs: Any = attrs.field(default=tuple, eq=False)

    @property
    def inputs(self) -> tuple[ValueOrigin, ...]:
        """The origins of an elementwise op's operands. A reduction or a matrix product has too many to list."""
        return tuple(self._find_inputs())

    def __repr__(self) -> str:
        element = f"{label_of(self.buffer or '')}{list(self.index or ())}"
        what = {"load": f"loaded from {element}", "computed": f"computed by {self.op}"}
        at = f" at {Party(self.file, self.line).place}" * bool(self.file)
        hops = "".join(f", through {each.buffer} at line {each.line}" for each in self.via[::-1] if each.writes)
        return f"<{what.get(self.kind, self.kind)}{at} by thread {self.thread} of group {self.group}{hops}>"


@attrs.frozen(kw_only=True, repr=False)
class Touch:
    """One message's access to one element.

    Attributes:
        group, thread: Linear ids.
        file, line: The place in the source.
    """

    group: int
    thread: int
    file: str
    line: int
    message: Message
    """Without `trace=True` it has only its kind, shape and place in the source."""
    register: int
    """The element's index in the message's register operand."""
    work_item: tuple[int, ...] | None = None
    """In a compiled kernel, the global id, unless the message belongs to a whole sub-group."""
    _party: Party | None = attrs.field(default=None, eq=False)
    _find_origin: Any = attrs.field(default=None, eq=False)

    @property
    def origin(self) -> ValueOrigin:
        """Where the value that was written came from. It needs `trace=True`."""
        if self._find_origin is None:
            raise ValueError("only a write has an origin, and only in a launch with trace=True")
        origin: ValueOrigin = self._find_origin()
        return origin

    def __repr__(self) -> str:
        where = Party(self.file, self.line)
        what = f"of register element {self.register} by thread {self.thread} of group {self.group}"
        if self._party and self._party.work_items:
            what = f"by {self._party.who}"
        return f"<{self.message.kind} {what} at {where.place}: {where.source}>"


def _touch(message: Message, site: Instruction, byte: int, itemsize: int, log: Log, find_origin: Any = None) -> Touch:
    """`site` has the message's own operation and origin."""
    party = party_at(site.origin, log, message.thread, message.group, channel_of(site.op, byte))
    where = {name: getattr(message, name) for name in ("group", "thread", "file", "line")}
    details = {"work_item": party.work_item, "party": party, "find_origin": find_origin}
    return Touch(message=message, register=byte // itemsize, **where, **details)


class History:
    """Follows values back through a log."""

    def __init__(self, log: Log, *, traced: bool) -> None:
        self._log, self._traced = log, traced

    @functools.cached_property
    def _messages(self) -> dict[int, list[Entry]]:
        by_group = defaultdict(list)
        for entry in message_entries(self._log):
            by_group[entry.group].append(entry)
        return by_group

    @functools.cached_property
    def _writes(self) -> dict[tuple[int, int, Value], list[Entry]]:
        """What each thread did to each value, in order."""
        writes = defaultdict(list)
        for entry in self._log.entries(Follow):
            writes[entry.group, entry.thread, entry.instruction.op.instruction.written].append(entry)  # type: ignore[attr-defined]
        for entry in (each for entries in self._messages.values() for each in entries):
            if KINDS[sent_by(entry).kind].reads:
                writes[entry.group, entry.thread, entry.instruction.operands[-1]].append(entry)
        return {key: sorted(entries, key=lambda each: each.order) for key, entries in writes.items()}

    def write(self, record: Array, byte: int, itemsize: int) -> Touch:
        """A ledger's record. `byte` is in the operand as the machine moves it, with no padding."""
        site, party = self._log.sites[int(record["site"])].instruction, party_of(record, self._log)
        op = site.op
        assert isinstance(op, ops.Send)
        if isinstance(op, ops.SendBlock2d):
            byte = int(op.block.register_index.flat[byte // op.elem_bytes]) * op.elem_bytes + byte % op.elem_bytes
        entries = [each for each in self._messages[party.group or 0] if each.thread == party.thread] * self._traced
        at = bisect.bisect_left(entries, int(record["order"]), key=lambda each: each.order)
        if at == len(entries):
            name = self._log.bindings[int(record["buffer"])].buffer.name
            where = {each: getattr(party, each) for each in ("group", "thread", "file", "line")}
            return _touch(Message(**static_fields(op), buffer=name, **where), site, byte, itemsize, self._log)
        find = functools.partial(self._stored, entries[at], byte, ())
        return _touch(decode(entries[at], self._log), site, byte, itemsize, self._log, find)

    def reads(self, host: int, itemsize: int) -> list[Touch]:
        """Of the element at this address."""
        touches = []
        for entry in (each for entries in self._messages.values() for each in entries):
            source = binding_of(entry, self._log)
            within = host - source.memory.host
            if (
                KINDS[sent_by(entry).kind].reads
                and source.buffer.space is MemSpace.global_
                and 0 <= within < source.memory.size
            ):
                message, site = decode(entry, self._log), attrs.evolve(entry.instruction, op=sent_by(entry))
                hits = np.flatnonzero(message.byte_addresses() == source.address + within).tolist()
                touches += [_touch(message, site, byte, itemsize, self._log) for byte in hits]
        return touches

    def _stored(self, entry: Entry, byte: int, via: tuple[Message, ...]) -> ValueOrigin:
        data = sent_by(entry).named(entry.instruction.operands)["data"]
        return self._origin(entry, data, byte, via)

    def _origin(self, after: Entry, value: Value, byte: int, via: tuple[Message, ...]) -> ValueOrigin:
        """Of one byte of a value, as it was just before an entry."""
        while True:
            who: dict[str, Any] = {"thread": after.thread, "group": after.group, "via": via}
            found = self._last_write(after, value, byte)
            if found is None:
                return ValueOrigin(kind="constant" if value.is_constant else "scalar", **who)
            after, byte = found
            who |= {"file": after.instruction.origin.file, "line": after.instruction.origin.line}
            if not isinstance(after.instruction.op, Follow):
                return self._loaded(after, byte, who)
            instruction = after.instruction.op.instruction
            op, operands, element = instruction.op, instruction.operands, byte // value.dtype.itemsize
            if isinstance(op, ops.Insert):
                value = operands[1]
            elif isinstance(op, ops.Extract):
                value, unit = operands[0], op.region.unit
                start = int(_offsets(after, op.region)[byte // unit])
                byte = start + byte % unit if 0 <= start <= value.nbytes - unit else -1
            elif isinstance(op, ops.Arithmetic) and op.name in ("convert", "saturate", "broadcast", "select"):
                flags = after.values[0] if op.name == "select" else None
                value = operands[0] if flags is None else operands[1 if flags[element % flags.size] else 2]
                byte = element % value.size * value.dtype.itemsize
            elif isinstance(op, ops.Arithmetic):
                inputs = functools.partial(self._inputs, after, operands, element)
                return ValueOrigin(kind="computed", op=op.name, find_inputs=inputs, **who)
            elif isinstance(op, ops.Undefined):
                return ValueOrigin(kind="undefined", **who)
            else:
                return ValueOrigin(kind="computed", op=type(op).__name__.lower(), **who)
            if not 0 <= byte < value.nbytes:
                return ValueOrigin(kind="undefined", **who)

    def _inputs(self, entry: Entry, operands: tuple[Value, ...], element: int) -> list[ValueOrigin]:
        return [self._origin(entry, each, element % each.size * each.dtype.itemsize, ()) for each in operands]

    def _last_write(self, after: Entry, value: Value, byte: int) -> tuple[Entry, int] | None:
        """The entry that last wrote this byte, and the byte's place in what it wrote."""
        entries = self._writes.get((after.group, after.thread, value), [])
        for entry in reversed(entries[: bisect.bisect_left(entries, after.order, key=lambda each: each.order)]):
            op = entry.instruction.op.instruction.op if isinstance(entry.instruction.op, Follow) else None
            if not isinstance(op, ops.Insert):
                return entry, byte
            starts = _offsets(entry, op.region)
            within, is_inside = byte - starts, (starts >= 0) & (starts <= value.nbytes - op.region.unit)
            if (hits := np.flatnonzero(is_inside & (within >= 0) & (within < op.region.unit))).size:
                return entry, int(hits[-1] * op.region.unit + within[hits[-1]])
        return None

    def _loaded(self, entry: Entry, byte: int, who: dict[str, Any]) -> ValueOrigin:
        message, binding = decode(entry, self._log), binding_of(entry, self._log)
        address = int(message.byte_addresses()[byte])
        if address <= MASKED:
            return ValueOrigin(kind=REASONS[address], message=message, buffer=message.buffer, **who)
        place = Place.of(binding, address - binding.address)
        if binding.buffer.space is MemSpace.global_:
            return ValueOrigin(kind="load", message=message, buffer=message.buffer, index=place.index, **who)
        for earlier in reversed(self._messages[entry.group]):
            if earlier.order < entry.order and sent_by(earlier).writes and sent_by(earlier).space is MemSpace.local:
                store = decode(earlier, self._log)
                if (hits := np.flatnonzero(store.byte_addresses() == address)).size:
                    if store.action == "atomic":  # what it left depends on what it found
                        fields = {name: getattr(store, name) for name in ("group", "thread", "file", "line")}
                        return ValueOrigin(kind="computed", op=store.kind, via=(*who["via"], message), **fields)
                    return self._stored(earlier, int(hits[-1]), (*who["via"], message, store))
        return ValueOrigin(kind="undefined", message=message, buffer=message.buffer, index=place.index, **who)


def _offsets(entry: Entry, region: Region) -> Array:
    """Where each element of an extract or insert lay, that time."""
    shift = entry.values[0].astype(np.int64) if entry.instruction.operands else np.zeros(1, np.int64)
    return region.start + shift if shift.size > 1 else region.offsets + shift
