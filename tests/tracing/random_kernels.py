"""Writes random kernels with nested run-time control flow and every kind of state that it can carry."""

PROLOGUE = """
import xesim as xe

DESC = xe.TileDesc(16, 2, 8, 2)

class Walker:
    def __init__(self, payload):
        self.payload, self.steps, self.total = payload, 0, xe.zeros(8, xe.int32)

    @xe.func
    def advance(self, tile, by):
        if by % 3 == 0:
            return self.steps
        xe.tile_load(tile, self.payload)
        self.payload.update_tdesc(by % 2, "y_dir")
        self.steps += 1
        self.total += tile.reg[4:12]
        return by

@xe.func
def search(vector, wanted):
    for index in xe.range(8):
        if vector[index] % 4 == wanted % 4:
            return index
    return -1

@xe.kernel
def kernel(item, table, out, a, b):
    c, f = item.get_local_id(0) + a, xe.fp32(b) * 0.3
    m = n = 0
    u, v, w = xe.arange(8) + a, xe.arange(8) * b, xe.full(8, 3, xe.int32)
    half = w[::2]
    s, t = xe.Tile(xe.int32, DESC, a), xe.Tile(xe.int32, DESC, 5)
    p, q = (xe.MemPayload(xe.MemDesc(table, y=y), DESC) for y in (0, 3))
    here, there = out, out + 8
    walker, pair, named = Walker(p.copy()), [1, c], {"x": b}

    def tick(by):
        nonlocal n
        n = (n + by) % 50 if by % 2 else n
"""

EPILOGUE = """
    for value in (a, b, c, m, n, walker.steps, *pair, named["x"]):
        xe.probe("scalar", xe.int32(value))
    for value in (f, u, v, w, half, s, t, walker.total):
        xe.probe("vector", value)
    for payload in (p, q, walker.payload):
        xe.tile_load(s, payload)
        xe.probe("loaded", s)
"""

# Plain Python numbers (m, n, loop indices) stay small, where 32 bits and Python's own agree.
SMALL = ("m", "n", "1", "2", "7", "walker.steps % 9", "(m + n) % 5", "int({int} % 6)", "search({vector}, {int})")
INTS = (
    *("a", "b", "c", "pair[1]", "named['x']", "xe.int32({small})", "{vector}[{int} % 8]", "{vector}.sum()"),
    *("({int} + {small})", "({int} * {int})", "({int} ^ {int})", "({int} // 3)", "-{int}", "min({int}, {int})"),
    *("({int} if {test} else {int})", "({int} and {int})", "({int} or {int})", "s.reg[3]", "half[1]"),
)
TESTS = (
    *("a < b", "c % 2", "m < 2", "True", "False", "{int} % 3 == 0", "{int} > {small}", "0 < {int} % 7 < 4", "f > 1"),
    *("({test} and {test})", "({test} or {test})", "(not {test})", "{int} % 5 in (1, 3)", "({vector} > 9).any()"),
)
VECTORS = ("u", "v", "w", "t.reg[8:16]", "walker.total", "({vector} + {int})", "xe.where(u > v, {vector}, {small})")
FRESH = ("({vector} * 3 - {vector})", "{vector}.copy()", "({vector} if {test} else {vector}).copy()")
SIMPLE = (
    *("a = {int}", "b = {int}", "c += {int}", "a, b = b, a", "a, b, c = b, c, a + 1", "f = f * 0.7 + {small}"),
    *("m = (m + 1) % 9", "n = {small}", "m, n = n, m", "tick({small})", "pair[0] += 1", "pair[1] = {int}"),
    *("named['x'] = {int}", "u = {fresh}", "v = {fresh}", "u, v = v, u", "u += {vector}", "w ^= {vector}"),
    *("half += {small}", "w[2:6] = w[:4]", "v[{int} % 8] = {int}", "u.select(2, stride=2, offset={int} % 6)[:] = c"),
    *(
        "v[::-1] = v",
        "w.view(xe.uint8)[1::4] += 1",
        "s, t = t, s",
        "s.reg += t.reg",
        "t = xe.Tile(xe.int32, DESC, {int})",
    ),
    *("s.block(0, 1)[8:] = {vector}", "xe.tile_load(t, p)", "xe.tile_load(s, q)", "p, q = q, p"),
    *("p.update_tdesc({int} % 3 - 1, 'y_dir')", "q.update_tdesc(1)", "q = p.copy()", "here, there = there, here"),
    *("q.init(xe.MemDesc(table, y={small}))", "xe.store_block(here + 16 * item.get_local_id(0), {vector})"),
    *("c = xe.int32(walker.advance(t, {int}))", "walker = Walker(q.copy())", "xe.probe('seen', {int})"),
    *("u = v", "s = s if {test} else t"),
)
_CHOICES = {"small": (SMALL, 6), "int": (INTS, 5), "test": (TESTS, 5), "vector": (VECTORS, 5), "fresh": (FRESH, 3)}


class _Blanks:
    """Fills a template's blanks. The first few choices of each kind have no blanks of their own."""

    def __init__(self, random, depth, indices):
        self.random, self.depth, self.indices = random, depth, indices

    def __getitem__(self, kind):
        choices, leaves = _CHOICES[kind]
        if kind == "small" and self.indices and self.random.random() < 0.4:
            return self.random.choice(self.indices)
        template = self.random.choice(choices[:leaves] if self.depth > 1 else choices)
        return template.format_map(_Blanks(self.random, self.depth + 1, self.indices))


def _block(random, depth, indices):
    lines = []
    for _ in range(random.randint(1, 3) if depth else random.randint(3, 6)):
        lines += _statement(random, depth, indices)
    return ["    " + line for line in lines]


def _statement(random, depth, indices):
    blanks, index = _Blanks(random, 0, indices), f"i{depth}"
    kind = random.choice(["simple"] * (2 + 2 * depth) + ["if", "if", "for", "while"] * (depth < 3) + ["leave"] * depth)
    if kind == "simple":
        return [random.choice(SIMPLE).format_map(blanks)]
    if kind == "leave":
        how = random.choice(["break", "continue"] * 3 * bool(indices) + ["return"])
        return ["if {test}:".format_map(blanks), "    xe.probe('left', c)", f"    {how}"]
    if kind == "if":
        lines = ["if {test}:".format_map(blanks), *_block(random, depth + 1, indices)]
    elif kind == "for":
        over = random.choice(
            ["range({int} % 4)", "xe.range(3)", "range(2)", "range({int} % 5, 0, -2)", "reversed(range(c % 3))"]
        )
        lines = [f"for {index} in {over}:".format_map(blanks), *_block(random, depth + 1, [*indices, index])]
    else:
        test = random.choice(["True", "{test}", "{test} or c % 2"]).format_map(blanks)
        lines = [f"{index} = 0", f"while {test}:", f"    {index} += 1", f"    if {index} > 2:", "        break"]
        lines += _block(random, depth + 1, [*indices, index])
    return lines + (["else:", *_block(random, depth + 1, indices)] if random.random() < 0.35 else [])


def random_kernel(random):
    return PROLOGUE + "\n".join(_block(random, 0, [])) + EPILOGUE
