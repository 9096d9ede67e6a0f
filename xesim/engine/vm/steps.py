"""The machine's instructions. An operand is an offset from the thread's frame."""

from __future__ import annotations

from xesim.engine.vm.primitives import Record, accessor

(
    EVALUATE,
    COMPUTE,
    MOVE,
    FILL,
    PICK,
    PLACE,
    READ_WINDOW,
    WRITE_WINDOW,
    JUMP,
    JUMP_UNLESS,
    BLOCK_1D,
    BLOCK_2D,
    LANES,
    BARRIER,
    ARRIVE,
    WAIT,
    FENCE,
    COUNT,
    REPORT,
    RECORD,
    YIELD,
    EXIT,
    HOST,
) = range(23)

LOAD, STORE, PREFETCH, ATOMIC, ATOMIC_LOAD = range(5)

# A message may be followed by one like it for the shadows of its data: MIRROR moves them to or from SLM's shadow,
# and SCAN looks for any that a store takes to global memory.
REAL, MIRROR, SCAN = range(3)


class Step(Record):
    opcode: int
    length: int
    """In bytes, with the table that follows some steps."""


class Evaluate(Step):
    """Calls the body of an expression. A table of its inputs follows."""

    body: int
    result: int
    count: int


class Compute(Step):
    """Calls another op body."""

    body: int
    result: int
    a: int
    b: int
    c: int
    count: int


class Move(Step):
    """Copies or poisons registers. PICK and PLACE move `count` pieces, by a table of offsets that follows."""

    target: int
    source: int
    nbytes: int
    count: int


class Window(Step):
    """Moves `nbytes` between `value` and a place in `whole` that is known at run time."""

    whole: int
    whole_bytes: int
    start: int
    shift: int
    value: int
    nbytes: int


class Jump(Step):
    """Also ends or interrupts a thread, for which only the fuel counts."""

    distance: int
    condition: int
    fuel: int


class Send(Step):
    action: int
    mode: int
    site: int
    tallies: int
    records: int
    """The most that it can add to a ledger."""
    data_bytes: int
    displacement: int
    """Added to a 1D block's offset, or to a 2D block's x."""
    burst: int
    """How many steps from this one are the same message, each going on from the last in memory and in registers."""
    buffer: int
    offset: int
    wraps: int
    """Whether addresses have 32 bits, as in SLM."""
    data: int
    unit: int


class Block2d(Send):
    """Its data is plain: blocks, rows and columns, with no padding."""

    width: int
    height: int
    pitch: int
    x: int
    y: int
    block_width: int
    block_height: int
    array_len: int
    transposed: int


class Lanes(Send):
    offsets: int
    predicates: int
    lanes: int
    vector: int
    body: int
    """Of an atomic, whose `data` is what it found."""
    value: int
    expected: int


class Sync(Step):
    """A barrier, a fence of the memory that `role` names, or a step that only counts its visits."""

    site: int
    tallies: int
    id: int
    role: int
    producers: int
    consumers: int


class Note(Step):
    """Reports or records `count` values. A table of their (operand, bytes) follows."""

    site: int
    tallies: int
    condition: int
    count: int
    entry_bytes: int
    limit: int


step_at = accessor(Step)
evaluate_at = accessor(Evaluate)
compute_at = accessor(Compute)
move_at = accessor(Move)
window_at = accessor(Window)
jump_at = accessor(Jump)
send_at = accessor(Send)
block_2d_at = accessor(Block2d)
lanes_at = accessor(Lanes)
sync_at = accessor(Sync)
note_at = accessor(Note)

EVALUATE_BYTES, MOVE_BYTES, NOTE_BYTES = Evaluate.SIZE, Move.SIZE, Note.SIZE
