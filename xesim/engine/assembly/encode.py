"""Writes instructions as the machine's steps."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs
import numpy as np

from xesim.engine.assembly.expand import Trace, Widen, Yield, shift_of
from xesim.engine.bodies import jit
from xesim.engine.bodies.arithmetic import Atomic, Elementwise, Reduction
from xesim.engine.bodies.body import LANES, Body
from xesim.engine.bodies.matrix import Multiplication, Widening
from xesim.engine.bodies.permutation import Permutation
from xesim.engine.vm import steps
from xesim.engine.vm.primitives import WORD
from xesim.engine.vm.state import ENTRY_BYTES, TALLY_BYTES
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.layouts import round_up
from xesim.ir import operations as ops
from xesim.ir.program import Instruction
from xesim.ir.values import Region, Value

PRINT_LIMIT = 1000
"""The most lines that a launch prints."""

_ACTIONS = {"load": steps.LOAD, "store": steps.STORE, "prefetch": steps.PREFETCH}
_NO_LIMIT = 1 << 62


@attrs.frozen
class Site:
    """An instruction that the machine tallies or logs, or where a thread can wait."""

    instruction: Instruction
    tally: int
    """The index of its first tally."""


class Encoder:
    """Appends steps to `words`. `offset` says where each value lies."""

    def __init__(self, offset: Callable[[Value], int], *, first_site: int = 0, specialise: bool = True) -> None:
        self._offset = offset
        self._first_site = first_site
        self._specialise = specialise
        self._bodies: dict[int, Body] = {}
        self._tally_fields: list[int] = []
        self.words: list[int] = []
        self.sites: list[Site] = []
        self.tallies = 0
        self.largest_entry = 0

    def finish(self) -> Array:
        addresses = jit.addresses_of(self._bodies.values())
        for at, body in self._bodies.items():
            self.words[at] = addresses[body]
        return np.array(self.words, np.int64)

    def relocate_tallies(self, code: Array, address: int) -> None:
        """Makes the steps count at this address, for a machine whose own tallies are at 0."""
        code[self._tally_fields] += address

    def step(self, form: type[steps.Step], opcode: int, table: list[int] | None = None, **fields: int | Body) -> None:
        fields |= {"opcode": opcode, "length": form.SIZE + WORD * len(table or ())}
        for name in form.FIELDS:
            field = fields.get(name, 0)
            if name == "tallies":
                self._tally_fields.append(len(self.words))
            if isinstance(field, int):
                self.words.append(field)
            else:
                self._bodies[len(self.words)] = field
                self.words.append(0)
        self.words += table or ()

    def instruction(self, instruction: Instruction) -> None:
        op, operands, result = instruction.op, instruction.operands, instruction.result
        places = [self._offset(value) for value in operands]
        target = self._offset(result) if result else 0
        match op:
            case ops.Arithmetic() | ops.Reduce() if result:
                self._compute(_body_of(op, operands, result), target, places, result.size)
            case ops.Mma() if result:
                self._compute(Multiplication(op, result.dtype), target, places, 1)
            case Widen() if result:
                body = Widening(operands[0].dtype, result.dtype, op.columns, op.packed)
                self._compute(body, target, places, result.size)
            case ops.Undefined() if result:
                self.step(steps.Move, steps.FILL, target=target, nbytes=result.nbytes)
            case ops.Extract():
                self._move(instruction, op.region, whole=places[0], part=target, extracting=True)
            case ops.Insert():
                self._move(instruction, op.region, whole=places[0], part=places[1], extracting=False)
            case ops.Send():
                self._send(instruction, op, places, target)
            case ops.Barrier() | ops.Arrive() | ops.Wait():
                opcode = {ops.Barrier: steps.BARRIER, ops.Arrive: steps.ARRIVE, ops.Wait: steps.WAIT}[type(op)]
                named = dict(zip(("id", "role", "producers", "consumers"), places, strict=False))
                self.step(steps.Sync, opcode, None, **self._site(instruction, 1), **named)
            case ops.Report():
                self._note(steps.REPORT, instruction, operands[1:], condition=places[0])
            case ops.Probe() | ops.Print() | Trace():
                limit = PRINT_LIMIT if isinstance(op, ops.Print) else _NO_LIMIT
                self._note(steps.RECORD, instruction, operands, limit=limit)
            case ops.Exit():
                self.step(steps.Jump, steps.EXIT)
            case Yield():
                self.step(steps.Step, steps.YIELD)
            case _:
                assert isinstance(op, ops.Fence), op  # the machine has no caches to order

    def _site(self, instruction: Instruction, tallies: int) -> dict[str, int]:
        fields = {"site": self._first_site + len(self.sites), "tallies": self.tallies * TALLY_BYTES}
        self.sites.append(Site(instruction, self.tallies))
        self.tallies += tallies
        return fields

    def _compute(self, body: Body, target: int, places: list[int], count: int) -> None:
        a, b, c = (*places, 0, 0)[:3]
        self.step(steps.Compute, steps.COMPUTE, body=body, result=target, a=a, b=b, c=c, count=count)

    def _move(self, instruction: Instruction, region: Region, whole: int, part: int, extracting: bool) -> None:
        if shift := shift_of(instruction):
            self.step(
                steps.Window,
                steps.READ_WINDOW if extracting else steps.WRITE_WINDOW,
                whole=whole,
                whole_bytes=instruction.operands[0].nbytes,
                start=region.start,
                shift=self._offset(shift[0]),
                value=part,
                nbytes=region.nbytes,
            )
            return
        if not region.scattered:
            target, source = (part, whole + region.start) if extracting else (whole + region.start, part)
            self.step(steps.Move, steps.MOVE, target=target, source=source, nbytes=region.nbytes)
            return
        unit, offsets, body = _pieces(region)
        if extracting and body and self._specialise:
            self._compute(body, part, [whole + min(offsets)], len(offsets) // len(body.pattern))
        else:
            opcode, target, source = (steps.PICK, part, whole) if extracting else (steps.PLACE, whole, part)
            self.step(steps.Move, opcode, offsets, target=target, source=source, nbytes=unit, count=len(offsets))

    def _send(self, instruction: Instruction, op: ops.Send, places: list[int], target: int) -> None:
        storing = isinstance(op, ops.Transfer) and op.writes
        fields: dict[str, int | Body] = {
            **self._site(instruction, 3),
            "action": _ACTIONS[op.action] if isinstance(op, ops.Transfer) else steps.ATOMIC,
            "buffer": places[0],
            "offset": places[1],
            "wraps": op.space is MemSpace.local,
            "data": places[-1] if storing else target,
            "unit": op.elem_bytes,
        }
        if isinstance(op, ops.SendBlock1d):
            self.step(steps.Block1d, steps.BLOCK_1D, None, nbytes=op.count * op.elem_bytes, **fields)
        elif isinstance(op, ops.SendBlock2d):
            fields |= zip(("width", "height", "pitch", "x", "y"), places[2:], strict=False)
            fields |= {"block_width": op.block.width, "block_height": op.block.height}
            self.step(steps.Block2d, steps.BLOCK_2D, None, array_len=op.block.array_len, **fields)
        elif isinstance(op, ops.SendLanes | ops.SendAtomic):
            fields |= zip(("offsets", "predicates", "value", "expected"), places[2:], strict=False)
            if isinstance(op, ops.SendAtomic):
                fields["body"] = Atomic(op.op, instruction.operands[-1].dtype)
            self.step(steps.Lanes, steps.LANES, None, lanes=op.lanes, vector=op.vector, **fields)

    def _note(self, opcode: int, instruction: Instruction, values: tuple[Value, ...], **fields: int) -> None:
        table = [word for value in values for word in (self._offset(value), value.nbytes)]
        entry_bytes = ENTRY_BYTES + sum(round_up(value.nbytes, WORD) for value in values)
        self.largest_entry = max(self.largest_entry, entry_bytes)
        fields |= self._site(instruction, 1)
        self.step(steps.Note, opcode, table, count=len(values), entry_bytes=entry_bytes, **fields)


def _body_of(op: ops.Arithmetic | ops.Reduce, operands: tuple[Value, ...], result: Value) -> Body:
    if isinstance(op, ops.Reduce):
        return Reduction(op.name, result.dtype, operands[0].size // result.size)
    widths = (LANES,) * (result.size >= LANES) + (1,) * (result.size % LANES > 0)
    dtypes, varying = tuple(each.dtype for each in operands), tuple(each.size > 1 for each in operands)
    return Elementwise(op.name, dtypes, result.dtype, varying, widths)


@functools.lru_cache(maxsize=1024)
def _pieces(region: Region) -> tuple[int, list[int], Permutation | None]:
    """A scattered region as the largest equal pieces that it allows, and a body for them if they are small."""
    offsets = region.offsets
    zero = offsets < 0
    follows = np.where(zero[1:] | zero[:-1], zero[1:] & zero[:-1], np.diff(offsets) == region.unit)
    run = int(np.gcd.reduce(np.append(np.flatnonzero(~follows) + 1, offsets.size)))
    unit, offsets = region.unit * run, offsets[::run]
    aligned = not (offsets % unit).any()
    return unit, offsets.tolist(), Permutation.find(offsets // unit, unit) if aligned else None
