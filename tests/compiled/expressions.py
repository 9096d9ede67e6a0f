"""Random OpenCL C expressions whose values the language defines exactly.

Signed arithmetic is done in unsigned types, divisors are neither 0 nor -1, and indices are reduced to their array's
length. Nothing looks at the sign of a zero or the bits of a NaN, in which implementations may differ.
"""

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
INTEGERS = [sign + name for name in BITS for sign in ("", "u")]
FLOATS = ["half", "float", "double"]
ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")
INPUTS = 256


def bits(kind):
    return BITS[kind.removeprefix("u")]


def unsigned(kind):
    """The type in which this one's arithmetic wraps round."""
    return "ulong" if bits(kind) == 64 else "uint"


class Expressions:
    """Writes expressions of one function's variables."""

    def __init__(self, random, variables):
        self.random, self.pick = random, random.choice
        self.variables = variables
        """The type of each, by name."""
        self.small = ["id", "lid", "n"]
        """Integers that are small and not negative."""
        self.arrays = []
        """The name, type and length of each that may be read."""

    def chance(self, probability):
        return self.random.random() < probability

    def variable(self):
        return self.pick(list(self.variables.items()))

    def index(self, length):
        name = self.pick([name for name, kind in self.variables.items() if kind in INTEGERS] * 2 + self.small)
        return f"((uchar){name} % {length})"

    def condition(self):
        if self.chance(0.12):
            return f"({self.condition()} {self.pick(['&&', '||'])} {self.condition()})"
        return self.comparison()

    def comparison(self):
        name, kind = self.variable()
        form = self.random.random()
        if form < 0.2:
            return f"({self.pick(self.small)} {self.pick(['<', '>', '!='])} {self.pick([1, 3, 5, 13, 21])})"
        if form < 0.6 and kind in INTEGERS:
            return f"(({name} & {self.pick([1, 2, 3, 4, 9])}) {self.pick(['==', '!='])} 0)"
        if form < 0.3:
            return f"({self.pick(['isfinite', 'isnormal', '!isnan', '!isinf'])}({name}) != 0)"
        return f"({name} {self.pick(['<', '<=', '>', '>='])} {self.leaf(kind, but=name)})"

    def cast(self, text, source, target):
        if source == target:
            return text
        if target in FLOATS:
            is_rounded = self.chance(0.3) and target != "half"  # the CPU device always rounds to the nearest half
            return f"convert_{target}{self.pick(ROUNDINGS) if is_rounded else ''}({text})"
        if source in INTEGERS:
            return f"convert_{target}_sat({text})" if self.chance(0.25) else f"(({target}){text})"
        if self.chance(0.3):
            return f"(({target})fmin(fmax({text}, ({source})0), ({source})127))"
        rounding = self.pick(ROUNDINGS)
        if target == "uint" and rounding in ("", "_rtz"):  # with these the CPU device takes NaN to UINT_MAX, not to 0
            rounding = "_rtn"
        return f"convert_{target}_sat{rounding}({text})"

    def constant(self, kind):
        if kind in FLOATS:
            return f"(({kind}){self.pick([-1, 1]) * self.random.randint(1, 64) / 16}f)"
        return f"(({kind}){self.random.getrandbits(self.pick([3, 8, bits(kind)])) | 1}UL)"

    def leaf(self, kind, but=None):
        form = self.random.random()
        if self.arrays and form < 0.25:
            name, element, length = self.pick(self.arrays)
            return self.cast(f"{name}[{self.index(length)}]", element, kind)
        others = [each for each in self.variables.items() if each[0] != but]
        alike = [each for each in others if (each[1] in FLOATS) == (kind in FLOATS)]
        if form < 0.75 and alike:
            return self.cast(*self.pick(alike), kind)
        if form < 0.83:
            return self.cast(*self.pick(others), kind)
        return self.cast(self.pick(self.small), "int", kind) if form < 0.92 else self.constant(kind)

    def expression(self, kind, depth=1):
        if depth == 0:
            return self.leaf(kind)
        name, source = self.variable()
        a = self.cast(name, source, kind) if depth == 1 else self.expression(kind, depth - 1)
        b, c = self.leaf(kind, but=name), self.leaf(kind, but=name)
        if self.chance(0.07):
            return f"(({kind})({self.condition()} ? {a} : {b}))"
        if kind in FLOATS:
            return self.rounded(kind, self.real(kind, a, b, c))
        return f"(({kind}){self.integer(kind, a, b, c)})"

    @staticmethod
    def rounded(kind, text):
        """The language lets an expression of halves be computed in floats, so each result is rounded by its bits."""
        return f"as_half(as_short((half){text}))" if kind == "half" else text

    def real(self, kind, a, b, c):
        forms = [f"({a} {sign} {b})" for sign in "+-*"] * 3 + [f"(-{a})", f"ldexp({a}, (lid & 7) - 4)"]
        forms += [f"{name}({a})" for name in ("fabs", "floor", "ceil", "trunc", "rint", "round", "sign")]
        forms += [f"{name}({a}, {b})" for name in ("fmin", "fmax", "fdim", "step")]
        forms += [f"copysign({a}, ({kind})(lid - 9))", f"fmin(fmax({a}, ({kind})0), ({kind})1)"]
        forms += [f"fma({a}, {b}, {c})"] * 3 * (kind != "half") + [f"({a} / {b})"] * (kind == "double")
        return self.pick(forms)

    def integer(self, kind, a, b, c):
        wide = unsigned(kind)
        forms = [f"(({wide}){a} {sign} ({wide}){b})" for sign in ("+", "-", "*", "&", "|", "^", "<<")] * 2
        forms += [f"({a} >> {b})", f"({a} >> {self.random.randrange(bits(kind))})", f"(~{a})", f"(-({wide}){a})"]
        forms += [f"({a} / {self.pick([3, 4, 7])})", f"({a} % {self.pick([8, 10, 33])})"]
        forms += [f"{name}({a})" for name in ("clz", "ctz", "popcount", "abs")]
        pairs = "min", "max", "mul_hi", "add_sat", "sub_sat", "hadd", "rhadd", "rotate", "abs_diff"
        forms += [f"{name}({a}, {b})" for name in pairs]
        if kind == "long":  # ocloc 26.27 takes sub_sat(0, LONG_MIN) to LONG_MIN
            forms[forms.index(f"sub_sat({a}, {b})")] = f"sub_sat({a}, {b} | 1)"
        forms += [f"bitselect({a}, {b}, {c})", f"(({wide}){a} * ({wide}){b} + ({wide}){c})"]
        forms += [f"clamp({a}, ({kind})3, ({kind})100)", f"(({wide}){a} + ({wide}){b} + ({wide}){c})"]
        if bits(kind) < 64 or self.chance(0.3):  # a long division takes hundreds of instructions
            divisor = f"({kind})({self.pick(['', '-'])}(({b} & 0x3f3e) + 2))"
            forms += [f"({a} / {divisor})", f"({a} % {divisor})", f"mad_sat({a}, {b}, {c})"]
        if bits(kind) == 32:
            forms += [f"mul24({a} >> 17, {b} >> 17)", f"upsample((short){a}, (ushort){b})"]
        return self.pick(forms)

    def folded(self, name, value, source=None):
        """A statement that makes a variable depend on a value, without losing what it held."""
        kind = self.variables[name]
        value = self.cast(value, source or kind, kind)
        if kind in FLOATS:
            total = f"({value} {self.pick('+-')} {name})"
            return f"{name} = {self.rounded(kind, total)};"
        wide = unsigned(kind)
        return f"{name} = ({wide}){name} {self.pick(['+', '-', '^', '* 3 +'])} ({wide}){value};"
