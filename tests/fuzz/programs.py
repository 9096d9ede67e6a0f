"""Writes random kernels that use all of the engine, at addresses and register offsets that are often wild.

Each has the variables `u` and `v`, of one type and length, a `pool` of bytes that it views as any type, and the
scalar `i`. A tame access stays in `src`, which nothing writes, or in the thread's own part of `dst` or of SLM.
"""

import xesim as xe

POOL_BYTES = 512
OWN_BYTES = 1024
"""Each thread's part of `dst`, and of SLM."""
RESULT_BYTES = 3 * POOL_BYTES

INTEGERS = (xe.int8, xe.uint8, xe.int16, xe.uint16, xe.int32, xe.uint32, xe.int64, xe.uint64)
FLOATS = (xe.fp16, xe.bf16, xe.fp32, xe.fp64)
TYPES = INTEGERS + FLOATS

_EDGES = (0, 1, -1, 4, -4, 63, 64, -64, 4095, 4096, 2**24, 2**24 + 1, 2**30, 2**31 - 1, -(2**31))
_FAR = (2**31, 2**32, -(2**32), 2**32 + 64, 2**47, 2**60, -(2**60), 2**62, 2**63 - 1, 2**63 - 64, -(2**63))
_ON_NUMBERS = (
    *("({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "xe.min({}, {})", "xe.max({}, {})"),
    *("(-{})", "abs({})", "xe.where({} < {}, {}, {})"),
)
_ON_INTEGERS = ("({} & {})", "({} | {})", "({} ^ {})", "({} << {})", "({} >> {})", "xe.trunc_div({}, {})", "(~{})")
_ON_FLOATS = ("({} / {})", "xe.fma({}, {}, {})", *(f"xe.{each}({{}})" for each in ("sqrt", "rsqrt", "exp", "rint")))
_INTEGER_ATOMICS = [str(op) for op in xe.AtomicOp if not op.startswith("f")]
_FLOAT_ATOMICS = [str(op) for op in xe.AtomicOp if op.startswith("f")]


def number(value):
    """NaN becomes 0, since the order of two operands decides which one's bits a NaN has."""
    return xe.where(value == value, value, 0)


def fit(value, dtype, n):
    """The first `n` elements of a vector's bytes, repeated as need be."""
    value = value.reshape(value.size).view(xe.uint8)
    if value.size < n * dtype.itemsize:
        value = value[[each % value.size for each in range(n * dtype.itemsize)]]
    return value[: n * dtype.itemsize].view(dtype)


NAMES = {"xe": xe, "number": number, "fit": fit} | {each.name: each for each in (*TYPES, xe.tf32)}
"""The globals of a kernel."""


class Writer:
    """`rich` allows any length, and chains of arithmetic. They are slow, since each compiles new machine code."""

    def __init__(self, random, threads, rich):
        self.random, self.threads, self.rich = random, threads, rich
        self.wildness = random.choice([0, 0.1, 0.3, 0.7])
        self.has_slm = random.random() < 0.35
        self.has_control_flow = False
        self.indices = []
        self.main = self.some_form()

    def kernel(self):
        dtype, n = self.main
        lines = [
            "me, i = item.get_local_linear_id(), a",
            f"rank = item.get_group_linear_id() * {self.threads} + me",
            f"mine = dst.add_bytes(rank * {OWN_BYTES})",
            f"pool = xe.load_block(src, {POOL_BYTES})",
            f"u, v = xe.load_block(src.add_bytes(512).cast({dtype}), {n}), {self.pick('xe.empty', *['xe.zeros'] * 3)}"
            f"({n}, {dtype})",
        ]
        if self.has_slm:
            lines += [
                f"slm = xe.local_memory({self.threads * OWN_BYTES}, uint8)",
                f"own = slm.add_bytes(me * {OWN_BYTES})",
            ]
        body = self.block(0)
        lines += [*body, f"results = out.add_bytes(rank * {RESULT_BYTES})"]
        for place, name in enumerate(("pool", "u", "v")):
            if any(line.lstrip().startswith(name) for line in body):
                lines.append(f"xe.store_block(results + {place * POOL_BYTES}, {name}.view(uint8))")
        return "def kernel(item, src, dst, out, a, b, far):\n" + "".join(f"    {line}\n" for line in lines)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def is_wild(self):
        return self.chance(self.wildness)

    def some_form(self):
        dtype = self.pick(*TYPES)
        lengths = range(1, POOL_BYTES // dtype.itemsize + 1) if self.rich and self.chance(0.6) else (3, 16, 64)
        return dtype, self.pick(*lengths)

    # Scalars

    def small(self):
        """An int32 from 0 to 7."""
        return self.pick("b", "b", "(me & 7)", "(i & 7)", f"xe.int32({self.random.randrange(8)})", *self.indices * 2)

    def wild(self):
        """Any int32."""
        near = self.pick(*_EDGES, *(self.random.randrange(-80, reach) for reach in (80, 80, 80, 1100, 1100, 4200)))
        return self.pick(*[f"xe.int32({near})"] * 3, f"(b + {near})", "a", "i", "pool.view(int32)[b]")

    def test(self):
        self.has_control_flow = True
        return self.pick("b < 4", "i & 1", "me == 0", f"{self.small()} > 2", "(u > v).any()", f"{self.wild()} < 0")

    # Addresses

    def pointer(self, dtype, nbytes, *, writes):
        spaces = ["mine"] + ["own"] * 2 * self.has_slm + ["src"] * (not writes)
        base = self.pick(*spaces)
        if self.is_wild():
            whole = self.pick(base, base, "dst", "slm" if self.has_slm else "dst")
            end = f"(dst.shape[0] * dst.strides[0] - {self.random.randrange(nbytes + 2)})"
            offset = self.pick(self.wild(), self.wild(), end, "far", f"xe.int64({self.pick(*_FAR)})")
            return f"{whole}.add_bytes({offset}).cast({dtype})"
        if base == "src" and self.chance(0.1):
            base = f"(src if {self.test()} else mine)"
        room = max(OWN_BYTES - nbytes, 0) // 64
        offset = self.pick(0, 64 * self.random.randint(0, room), f"{self.small()} * {8 * room}")
        return f"{base}.add_bytes({offset}).cast({dtype})"

    def lanes(self, dtype, lanes, vector, *, writes):
        """The pointer and the keywords of a message with an address for each lane."""
        step = dtype.itemsize * vector * self.pick(1, 1, 2)
        offsets = self.pick(f"xe.arange({lanes}) * {step}", f"xe.arange({lanes})[::-1] * {step}")
        if self.is_wild():
            offsets = self.pick(
                f"xe.arange({lanes}) * {self.wild()}",
                f"xe.arange({lanes}, int64) * far",
                f"pool.view({self.pick(*INTEGERS)})[:{lanes}]",
                f"{offsets} + {self.wild()}",
            )
        pred = self.pick(None, None, f"xe.arange({lanes}) < {self.small()}", f"pool[:{lanes}] > 99")
        return self.pointer(dtype, lanes * step, writes=writes), f"byte_offsets={offsets}, pred={pred}"

    def surface(self, dtype, *, writes):
        """A pointer, and a width, height and pitch that are in bytes, and a position."""
        fields = [self.pick(64, 96, 128), 8, 128, self.pick(0, 0, 4, -4, 12, 28), self.pick(0, 0, -1, 5, self.small())]
        for index in range(len(fields)):
            if self.chance(self.wildness / 2):
                fields[index] = self.wild()
        return self.pointer(dtype, OWN_BYTES, writes=writes), *fields

    def descriptor(self, dtype, *, writes):
        """Its text, and the number of elements in its block."""
        width, height = self.pick(4, 8, 16, 64 // dtype.itemsize), self.pick(1, 2, 4, 8)
        blocks = 1 if writes else self.pick(1, 1, 2)
        if self.rich and self.chance(0.3):
            width, height = self.random.randint(1, 40), self.random.randint(1, 40)
        fields = (*self.surface(dtype, writes=writes), width, height, blocks)
        return f"xe.TDesc({', '.join(map(str, fields))})", width * height

    # Vectors

    def view(self, dtype, n):
        """Registers, which can be read or assigned."""
        if (dtype, n) == self.main and self.chance(0.7):
            return self.pick("u", "v", "u", "v", "u[::-1]")
        room = POOL_BYTES // dtype.itemsize
        stride = self.pick(1, 1, 2, 3) if 3 * n <= room else 1
        last = room - (n - 1) * stride - 1
        offset = self.pick(0, self.random.randint(0, last), f"{self.small()} * {last // 7}")
        offset = self.wild() if self.is_wild() else offset
        view = f"pool.view({dtype}).select({n}, stride={stride}, offset={offset})"
        return view + self.pick("", "", "", "[::-1]", f".reshape(4, -1).T.reshape({n})" * (n % 4 == 0))

    def load(self, dtype, n):
        kind = self.pick("block", "block", "gather", "2d", "2d", "atomic")
        if kind == "block":
            return f"xe.load_block({self.pointer(dtype, n * dtype.itemsize, writes=False)}, {n})"
        if kind == "2d":
            how = self.pick("", "", ", transpose=True", ", vnni=True")
            return f"fit(xe.load_2d({self.descriptor(dtype, writes=False)[0]}{how}), {dtype}, {n})"
        if kind == "atomic" and self.chance(0.5):
            return f"fit({self.atomic()}, {dtype}, {n})"
        lanes, vector = self.split(n)
        pointer, keywords = self.lanes(dtype, lanes, vector, writes=False)
        return f"fit(xe.gather({pointer}, {keywords}, vector={vector}, other={self.pick(None, 1)}), {dtype}, {n})"

    def split(self, n):
        """Lanes, and the elements of each."""
        vector = self.pick(*(each for each in (1, 1, 2, 3, 4) if each <= n))
        return min(n // vector, 32), vector

    def atomic(self):
        dtype, lanes = self.pick(*(each for each in TYPES if each.itemsize > 1)), self.pick(1, 16)
        op = self.pick(*(_FLOAT_ATOMICS if dtype.is_float else _INTEGER_ATOMICS))
        pointer, keywords = self.lanes(dtype, lanes, 1, writes=True)
        value = None if op in ("iinc", "idec", "load") else self.view(dtype, lanes)
        expected = self.view(dtype, lanes) if op.endswith("cmpxchg") else None
        return f"xe.atomic({op!r}, {pointer}, {value}, {keywords}, expected={expected})"

    def arithmetic(self, dtype, n, depth):
        template = self.pick(*_ON_NUMBERS, *(_ON_FLOATS if dtype.is_float else _ON_INTEGERS))
        operands = [self.term(dtype, n, depth - 1) for _ in range(template.count("{}"))]
        if len(operands) > 1 and self.chance(0.3):
            operands[-1] = self.pick("3", f"pool.view({dtype})[{self.small()}]")
        return template.format(*operands)

    def term(self, dtype, n, depth):
        kind = self.pick("view", "view", "load", "arithmetic", "arithmetic", "convert", "reduce") if depth else "view"
        if kind == "convert":
            other = self.pick(*(each for each in TYPES if n * each.itemsize <= POOL_BYTES))
            saturate = self.rich and self.chance(0.3)
            return f"{self.term(other, n, depth - 1)}.astype({dtype}, saturate={saturate})"
        if kind == "reduce":
            how = self.pick("sum", "prod", "min", "max")
            if self.rich and n % 2 == 0 and self.chance(0.5):
                halves = f"{self.term(dtype, n, depth - 1)}.reshape(2, -1).reduce({how!r}, 0)"
                return f"xe.concatenate([{halves}, {self.view(dtype, n // 2)}])"
            return f"xe.full({n}, {self.term(dtype, n, depth - 1)}.reduce({how!r}))"
        if kind == "arithmetic":
            return self.arithmetic(dtype, n, depth)
        return self.load(dtype, n) if kind == "load" else self.view(dtype, n)

    def vector(self, dtype, n):
        kind = self.pick("view", "load", "term")
        if kind != "term":
            return self.view(dtype, n) + ".copy()" if kind == "view" else self.load(dtype, n) + ".copy()"
        term = self.term(dtype, n, self.pick(2, 3) if self.rich else 1)
        return f"number({term})" if dtype.is_float else f"{term}.copy()"

    # Statements

    def block(self, depth):
        count = self.random.randint(1, 2 if depth else 6 if self.rich else 3)
        return [line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        kinds = [self.assign] * 4 + [self.store] * 5 + [self.neighbours, self.synchronise, self.rare]
        return (
            self.control(depth)
            if depth < 1 + self.rich and self.chance(0.2 if self.rich else 0.1)
            else self.pick(*kinds)()
        )

    def control(self, depth):
        self.has_control_flow = True
        if self.chance(0.5):
            lines = [f"if {self.test()}:", *_indented(self.block(depth + 1))]
            return lines + (["else:", *_indented(self.block(depth + 1))] if self.chance(0.4) else [])
        header = f"for k{depth} in {self.pick('xe.range(3)', 'range(b)', 'range(me % 3, 4)')}:"
        self.indices.append(f"xe.int32(k{depth})")
        body = self.block(depth + 1)
        if self.chance(0.3):
            leave = [f"if {self.test()}:", f"    {self.pick('break', 'continue', 'return')}"]
            body = self.pick(leave + body, body + leave)
        self.indices.pop()
        return [header, *_indented(body)]

    def form(self):
        return self.main if self.chance(0.6) else self.some_form()

    def assign(self):
        dtype, n = self.form()
        if (dtype, n) == self.main and self.chance(0.5):
            return [self.pick(*[f"{self.pick('u', 'v')} = {self.vector(dtype, n)}"] * 4, "u, v = v, u")]
        if self.chance(0.2):  # with no copy between them, so that the two may overlap
            return [f"{self.view(dtype, n)}[:] {'=' if dtype.is_float else self.pick('=', '+=')} {self.view(dtype, n)}"]
        return [f"{self.view(dtype, n)}[:] = {self.vector(dtype, n)}"]

    def store(self):
        (dtype, n), kind = self.form(), self.pick("block", "block", "scatter", "scatter", "2d", "2d", "atomic")
        value = self.pick(self.view, self.view, self.vector)
        if kind == "block":
            return [f"xe.store_block({self.pointer(dtype, n * dtype.itemsize, writes=True)}, {value(dtype, n)})"]
        if kind == "2d":
            descriptor, size = self.descriptor(dtype, writes=True)
            return [f"xe.store_2d({descriptor}, {value(dtype, min(size, POOL_BYTES // dtype.itemsize))})"]
        if kind == "atomic":
            return [self.atomic()]
        lanes, vector = self.split(n)
        pointer, keywords = self.lanes(dtype, lanes, vector, writes=True)
        return [f"xe.scatter({pointer}, {value(dtype, lanes * vector)}, {keywords}, vector={vector})"]

    def neighbours(self):
        """Messages that differ only in their constants, which the engine may send as one."""
        dtype, writes = self.pick(xe.uint8, xe.fp16, xe.int32), self.chance(0.5)
        n, count = 64 // dtype.itemsize, self.pick(2, 3, 4)
        part = f"pool.view({dtype})[{n} * j : {n} * j + {n}]"
        if self.chance(0.5):
            first = f"at = {self.pointer(dtype, 256, writes=writes)}"
            at = f"at + {self.pick(n, n, n // 2, 2 * n)} * j"
            send = f"xe.store_block({at}, {part})" if writes else f"{part} = xe.load_block({at}, {n})"
        else:
            first = f"at = xe.TDesc({', '.join(map(str, self.surface(dtype, writes=writes)))}, {n // 2}, 2)"
            at = self.pick(f"at.moved(x={n // 2} * j)", "at.moved(y=2 * j)")
            send = f"xe.store_2d({at}, {part})" if writes else f"{part} = xe.load_2d({at})"
        return [first, f"for j in range({count}):", f"    {send}", "del at, j"]

    def synchronise(self):
        named = f"xe.NamedBarrier(1, {self.threads}, {self.threads})"
        if self.is_wild():
            fields = (self.pick(self.small(), self.small(), self.wild()) for _ in range(4))
            return [f"xe.NamedBarrier({', '.join(fields)}).{self.pick('arrive', 'wait', 'arrive_wait')}()"]
        if self.has_slm and self.chance(0.5):
            theirs = f"slm.add_bytes((me + 1) % {self.threads} * {OWN_BYTES})"
            swap = ["xe.store_block(own, pool[:64])", "xe.barrier()", f"pool[64:128] = xe.load_block({theirs}, 64)"]
            return [*swap, "xe.barrier()"]
        return [self.pick("xe.barrier()", f"{named}.arrive_wait()", "xe.fence('shared_local')", "xe.fence()")]

    def rare(self):
        return self.pick(self.multiply, self.multiply, self.tile, self.tile, self.prefetch, self.scalar, self.scalar)()

    def scalar(self):
        template = self.pick(*_ON_NUMBERS, *_ON_INTEGERS)
        operands = ["i", *(self.pick(self.small, self.wild)() for _ in range(3))]
        return [f"i = {template.format(*operands)}", "xe.store_block(mine.cast(int32), i)"]

    def prefetch(self):
        dtype = self.pick(*TYPES)
        block = f"xe.prefetch_block({self.pointer(dtype, 128, writes=False)}, 16)"
        return [self.pick(block, f"xe.prefetch_2d({self.descriptor(dtype, writes=False)[0]})")]

    def multiply(self):
        dtype, rows = self.pick(xe.fp16, xe.bf16, xe.tf32, xe.int8, xe.uint8), self.pick(1, 3, 8, 8)
        wide, clean = (xe.fp32, "number") if dtype.is_float else (xe.int32, "")
        a = f"pool[:{32 * rows}].view({dtype})"
        b = self.pick(f"pool.view({dtype})", f"xe.load_block({self.pointer(xe.uint8, 512, writes=False)}, 512)")
        total = f"pool.view({wide})[:{16 * rows}]"
        return [f"{total} = {clean}(xe.dpas({self.pick(None, total)}, a={a}, b={b}.view({dtype})))"]

    def tile(self):
        """Loads or stores the pool as a tile, and again further on."""
        dtype, writes = self.pick(xe.fp16, xe.fp32), self.chance(0.5)
        kind = self.pick("block_2d", "block_2d", "unaligned_2d", "atomic_add" if writes else "block_2d")
        dtype = xe.fp32 if kind == "atomic_add" else dtype
        layout = "vnni_tiled" if dtype is xe.fp16 and not writes and self.chance(0.5) else "tiled"
        base, width, height, pitch, x, y = self.surface(dtype, writes=writes)
        base = base.replace("own.", "mine.").replace("slm.", "dst.")
        surface = f"xe.MemDesc({base}, {width} // {dtype.itemsize}, {height}, {pitch} // {dtype.itemsize}, {x}, {y})"
        registers = f"pool.view({dtype})[:128]"
        move = f"xe.tile_{'store' if writes else 'load'}(tile, payload)"
        return [
            f"tile = xe.Tile({dtype}, xe.TileDesc(32, 4, 16, {self.pick(2, 4)}, {layout!r}))",
            f"tile.reg = {registers}",
            f"payload = xe.MemPayload({surface}, tile.desc, {kind!r})",
            *[f"payload.update_tdesc({self.pick(self.small, self.wild)()}, {self.pick('x', 'y')!r} '_dir')"]
            * self.is_wild(),
            move,
            f"{registers} = tile.reg",
            "del tile, payload",
        ]


def _indented(lines):
    return ["    " + line for line in lines]
