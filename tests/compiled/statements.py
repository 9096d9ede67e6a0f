"""Random OpenCL C statements, which end and have no races.

Each loop has a counter of its own. A work-item's plain stores go to memory that is its own, or lie between barriers.
Atomics on shared cells commute, and what they return is used only where the order cannot show.
"""

import itertools

from tests.compiled.expressions import FLOATS, INPUTS, INTEGERS, ROUNDINGS, Expressions, bits

ATOMICS = ("add", "sub", "min", "max", "and", "or", "xor")
COUNTERS = 4 * len(ATOMICS)
"""The shared cells of `counters`. After them comes one for each work-item."""
ROLLED = "__attribute__((opencl_unroll_hint(1)))"
_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


class Statements(Expressions):
    def __init__(self, random, variables):
        super().__init__(random, variables)
        self.serials = itertools.count()
        self.stores = []
        """The arrays that may be written."""
        self.exits = []
        """The statements by which the present one may be left."""
        self.simple = [self.assign]
        """The writers of statements that hold no others."""
        self.may_tangle = True

    def inside(self, depth, exits=(), counter=()):
        outer = self.exits, self.small
        self.exits, self.small = [*self.exits, *exits], [*self.small, *counter]
        lines = self.statement(depth - 1)
        if self.exits and self.chance(0.6 if exits else 0.2):
            lines += [f"if ({self.condition()}) {self.pick(self.exits)}", *self.statement(0)]
        self.exits, self.small = outer
        return lines

    def statement(self, depth):
        if depth == 0 or (depth == 1 and self.chance(0.5)):
            return self.pick(self.simple)()
        forms = [self.branch] * 4 + [self.loop] * 4 + [self.switch, self.escape] + [self.tangle] * self.may_tangle
        return self.pick(forms)(depth)

    # Control flow

    def branch(self, depth):
        otherwise = ["} else {", *self.inside(1)] if self.chance(0.5) else []
        return [f"if ({self.condition()}) {{", *self.inside(depth), *otherwise, "}"]

    def loop(self, depth):
        counter, trips = f"i{next(self.serials)}", self.pick(["n", "3", "(lid & 3)", self.index(4), self.index(5)])
        body = self.inside(depth, ["break;", "continue;"], [counter])
        hint = ROLLED if self.chance(0.9) else ""
        if self.chance(0.7):
            return [f"{hint} for (int {counter} = 0, end = {trips}; {counter} < end; {counter}++) {{", *body, "}"]
        return [f"{{ int {counter} = 0; {hint} do {{", *body, f"}} while (++{counter} < {trips}); }}"]

    def switch(self, _depth):
        lines = [f"switch ({self.index(4)}) {{"]
        for case in self.random.sample(["case 0", "case 1", "case 3", "default"], 3):
            lines += [f"{case}:;", *self.assign(), self.pick(["break;", "break;", "", *self.exits[-1:]])]
        return [*lines, "}"]

    def escape(self, depth):
        label = f"out{next(self.serials)}"
        return [*self.inside(depth + 1, [f"goto {label};"] * 2), f"{label}:;"]

    def tangle(self, _depth):
        """A loop with two entries."""
        at = next(self.serials)
        return [
            f"{{ int i{at} = 0; if ({self.condition()}) goto middle{at};",
            *(f"top{at}:;", *self.assign(), f"middle{at}:;", *self.statement(0)),
            f"if (++i{at} < n && {self.condition()}) goto top{at}; }}",
        ]

    # One work-item's work

    def assign(self):
        name, kind = self.variable()
        return [self.folded(name, self.expression(kind, self.pick([1, 1, 1, 2])))]

    def store(self):
        name, kind, length = self.pick(self.stores)
        return [f"{name}[{self.index(length)}] = {self.expression(kind)};"]

    def atomic(self):
        at, value = self.random.randrange(len(ATOMICS)), self.leaf("int")
        if self.chance(0.6):
            cell = f"{4 * at} + {self.pick([self.index(4), '(n & 3)'])}"
            if self.chance(0.25):
                sign = self.pick(["long", "ulong"]) if at < 2 or at > 3 else "long"
                return [f"atom_{ATOMICS[at]}((global {sign} *)totals + {cell}, {self.leaf(sign)});"]
            return [f"atomic_{ATOMICS[at]}(counters + {cell}, {value});"]
        own = f"counters + {COUNTERS} + id"
        calls = [f"atomic_{name}({own}, {value})" for name in (ATOMICS[at], "xchg")]
        calls += [f"atomic_{self.pick(['inc', 'dec'])}({own})", f"atomic_cmpxchg({own}, id & ~1, {value})"]
        calls += [f"atomic_{self.pick(['min', 'max'])}((global uint *){own}, {value})"]
        return [self.folded("v0", f"(int){self.pick(calls)}")]

    def vector(self, may_insert):
        name, kind = self.variable()
        element, width = "float" if kind == "half" else kind, self.pick([2, 2, 3, 4, 4, 8])
        width = min(width, 4) if element == "float" else width  # ocloc 26.27 may drop the permutation of a float8
        pointer = "reals" if kind in FLOATS else f"(global const {kind} *)numbers"
        vector, order = f"{element}{width}", "".join(map(str, self.random.sample(range(width), width)))
        forms = [f"{each}(w, w.s{order})" for each in (("fmin", "fmax") if kind in FLOATS else ("min", "hadd"))]
        forms += [f"select(w, ({vector})({self.leaf(element)}), w < w.s{order})"]
        if kind in FLOATS:
            narrow = self.pick(["char", "ushort", "int"])
            forms += [f"w * w.s{order}", f"convert_{vector}(convert_{narrow}{width}_sat{self.pick(ROUNDINGS)}(w))"]
        else:
            forms += [f"w ^ (w.s{order} >> 3)", f"add_sat(w, w.s{order})"]
            forms += [f"convert_{vector}(convert_{self.pick(INTEGERS)}{width}_sat(w))"]
            if width != 3 and bits(kind) * width <= 128:
                forms += [f"as_{vector}(as_uchar{bits(kind) * width // 8}(w) + (uchar)lid)"]
        return [
            f"{{ {vector} w = convert_{vector}(vload{width}({self.index(INPUTS // 8)}, {pointer}));",
            f"w = {self.pick(forms)};",
            f"w[{self.element(width)}] = {self.leaf(element)};" * (self.chance(0.3) and may_insert),
            self.folded(name, f"w[{self.element(width)}]" if self.chance(0.7) else f"w.s{order[0]}", element) + " }",
        ]

    def element(self, width):
        """ocloc 26.27 leaves the high bits in a byte's remainder by 3, if that is a vector's index."""
        return f"min({self.index(4)}, 2)" if width == 3 else self.index(width)

    # Work in which every work-item takes part

    def exchange(self, kind, size):
        name, _ = self.variable()
        read = self.folded(name, f"shared[{self.pick([self.index(size), f'{size - 1} - lid', 'n'])}]", kind)
        lines = [f"shared[lid] = {self.expression(kind)};", _BARRIER, read, _BARRIER]
        return lines if self.chance(0.7) else [f"{ROLLED} for (int turn = 0; turn < n; turn++) {{", *lines, "}"]

    def tally(self):
        update = f"atomic_{self.pick(ATOMICS)}(tally + {self.index(8)}, {self.leaf('int')});"
        if self.chance(0.25):  # the tickets differ in their order alone
            update = "atomic_add(tally + 1, atomic_inc(tally) * 5);"
        lines = ["if (lid < 8) tally[lid] = id;", _BARRIER, f"if ({self.condition()}) {update}", _BARRIER]
        return [*lines, self.folded("v0", "tally[lid & 7]"), _BARRIER]

    def sub_group(self, is_whole):
        name, kind = self.variable()
        kind = "float" if kind == "half" else kind
        value, last = self.leaf(kind), "(get_sub_group_size() - 1)"
        if self.chance(0.15):
            vote = f"sub_group_{self.pick(['any', 'all'])}({self.condition()})"
            return [f"if ({vote}) {{", *self.assign(), "}"]
        if self.chance(0.1):
            count = self.pick(["bit_count", "inclusive_scan", "exclusive_scan"])
            return [self.folded(name, f"sub_group_ballot_{count}(sub_group_ballot({self.condition()}))", "uint")]
        calls = [
            f"sub_group_shuffle({value}, v0 & {last})",
            f"sub_group_shuffle_xor({value}, {self.pick([1, 2, 3])})",
            f"sub_group_broadcast({value}, n & {last})",
        ]
        if is_whole and kind in ("int", "uint", "float"):
            way, step = self.pick(["up", "down"]), self.pick(["1", "n", "(lid & 7)"])
            calls += [f"intel_sub_group_shuffle_{way}({value}, {self.leaf(kind)}, {step})"]
        calls += [self.combined(kind) for _ in range(4)]
        return [self.folded(name, self.pick(calls), kind)]

    def combined(self, kind):
        """A reduction or a scan."""
        call, value = (
            f"sub_group_{self.pick(['reduce', 'reduce', 'scan_inclusive', 'scan_exclusive'])}",
            self.leaf(kind),
        )
        if kind in FLOATS:  # a sum would depend on its order, and a NaN on the implementation
            return f"{call}_{self.pick(['min', 'max'])}(fmin({value}, ({kind})1e9f))"
        if (way := self.pick(["min", "max", "add", "add"])) in ("min", "max"):
            return f"{call}_{way}({value})"
        return f"({kind}){call}_{way}((u{kind.removeprefix('u')}){value})"
