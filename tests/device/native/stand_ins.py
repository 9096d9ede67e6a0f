"""Bodies for Intel's builtins, written from `specification` alone, so that a CPU device can run the native lowering.

Where the specification leaves behaviour undefined, a stand-in reads junk and writes nothing.
"""

import contextlib
import re

from llvmlite import binding, ir

from tests.device.native import specification as spec

LANES = 16
JUNK = 0x5A5A5A5A5A5A5A5A
I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32, VOID = ir.FloatType(), ir.VoidType()
GLOBAL, CONSTANT, LOCAL = 1, 2, 3
_UNSIGNED = {"h": (8, "uchar"), "t": (16, "ushort"), "j": (32, "uint"), "m": (64, "ulong")}


def link(source, *, marks_prefetches=False, with_1d=True):
    """The module, with a body for each builtin that it calls. A marking prefetch adds 1 to each byte that it names."""
    module, bodies = binding.parse_assembly(source), ir.Module()
    bodies.triple = module.triple
    names = [each.name for each in module.functions if each.is_declaration]
    for symbol in names:
        length, rest = re.fullmatch(r"_Z(\d+)(.*)", symbol).groups()
        name, codes = rest[: int(length)], rest[int(length) :]
        if "2d_block" in name:
            _block_2d(bodies, symbol, codes, *spec.FUNCTIONS_2D[name], marks_prefetches)
        elif "matrix_mad" in name:
            _matrix_mad(bodies, symbol, name, codes)
        elif "block_prefetch" in name:
            _prefetch_1d(bodies, symbol, name, codes, marks_prefetches)
        elif "SubgroupBlock" in name and with_1d:
            _block_1d(bodies, symbol, name, codes)
    module.link_in(binding.parse_assembly(str(bodies)))
    for name in names:
        if not module.get_function(name).is_declaration:
            module.get_function(name).linkage = "internal"
    return str(module)


class _Body(ir.IRBuilder):
    def __init__(self, module, symbol, result, *parameters):
        function = ir.Function(module, ir.FunctionType(result, parameters), symbol)
        function.calling_convention = "spir_func"
        function.attributes.add("alwaysinline")
        super().__init__(function.append_basic_block())
        self.args, self.lane = function.args, self.spirv("BuiltInSubgroupLocalInvocationId", "v", I32)

    def spirv(self, name, codes, result, *operands):
        symbol = f"_Z{len(name) + 8}__spirv_{name}{codes}"
        if symbol not in self.module.globals:
            function = ir.Function(self.module, ir.FunctionType(result, [each.type for each in operands]), symbol)
            function.calling_convention = "spir_func"
        return self.call(self.module.globals[symbol], operands)

    def keep_order(self):
        """The sub-group's accesses are one operation."""
        self.spirv("MemoryBarrier", "ii", VOID, I32(3), I32(0x308))

    @contextlib.contextmanager
    def count(self, end):
        before, body, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        index = self.phi(I32)
        yield index
        following = self.add(index, I32(1))
        index.add_incoming(I32(0), before)
        index.add_incoming(following, self.block)
        self.cbranch(self.icmp_signed("<", following, I32(end)), body, after)
        self.position_at_end(after)

    def look_up(self, numbers, index):
        kind = ir.ArrayType(I32, len(numbers))
        table = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("specified"), CONSTANT)
        table.initializer, table.global_constant, table.linkage = kind(list(numbers)), True, "internal"
        return self.load(self.gep(table, [I32(0), index]))

    def all(self, *conditions):
        return conditions[0] if len(conditions) == 1 else self.and_(conditions[0], self.all(*conditions[1:]))

    def divides(self, divisor, value):
        value = self.ptrtoint(value, I64) if value.type.is_pointer else value
        return self.icmp_unsigned("==", self.and_(value, value.type(divisor - 1)), value.type(0))

    def between(self, least, value, most):
        return self.all(self.icmp_signed("<=", least, value), self.icmp_signed("<=", value, most))

    def components(self, vector):
        if not isinstance(vector.type, ir.VectorType):
            return [vector]
        return [self.extract_element(vector, I32(index)) for index in range(vector.type.count)]

    def give(self, values):
        result = values[0] if len(values) == 1 else self.function.ftype.return_type(ir.Undefined)
        for index, value in enumerate(values * (len(values) > 1)):
            result = self.insert_element(result, value, I32(index))
        self.ret(result)

    def array(self, values):
        """Indexable at run time."""
        with self.goto_entry_block():
            self.position_at_start(self.block)
            array = self.alloca(ir.ArrayType(values[0].type, len(values)))
        for index, value in enumerate(values):
            self.store(value, self.gep(array, [I32(0), I32(index)]))
        return lambda index: self.gep(array, [I32(0), index])


def _vector(element, count):
    return element if count == 1 else ir.VectorType(element, count)


def _ones(bits):
    return ir.IntType(bits)(int.from_bytes(b"\1" * (bits // 8), "little"))


def _junk(bits):
    return ir.IntType(bits)(JUNK >> 64 - bits)


def _block_2d(module, symbol, codes, verb, bits, rows, columns, count, marks):
    size, element, held = bits // 8, ir.IntType(bits), spec.lane_bits(verb, bits, columns)
    data_code = "" if verb == "prefetch" else "P" + next(code for code, each in _UNSIGNED.items() if each[0] == held)
    assert codes == f"PU3AS1viiiDv2_i{data_code}", symbol
    data = [ir.IntType(held).as_pointer()] * bool(data_code)
    body = _Body(module, symbol, VOID, I8.as_pointer(GLOBAL), I32, I32, I32, _vector(I32, 2), *data)
    if verb == "prefetch" and not marks:
        body.ret_void()
        return
    base, width, height, pitch, corner = body.args[:5]
    x, y = body.components(corner)
    is_defined = body.all(
        body.divides(max(4 // size, 1), x),
        body.divides(64, base),
        body.between(I32(64), width, I32(1 << 24)),
        body.divides(4, width),
        body.between(I32(1), height, I32(1 << 24)),
        body.icmp_signed(">=", pitch, width),
        body.divides(16, pitch),
    )
    places = [
        [each and (each[0], each[1] + block * columns) for block in range(count) for each in given]
        for given in spec.assign(verb, bits, rows, columns, LANES)
    ]
    body.keep_order()
    with body.count(len(places[0])) as index:
        entry = body.add(body.mul(body.lane, I32(len(places[0]))), index)
        place = body.look_up([each[0] << 8 | each[1] if each else -1 for given in places for each in given], entry)
        exists = body.all(is_defined, body.icmp_signed(">=", place, I32(0)))
        row, column = body.add(y, body.lshr(place, I32(8))), body.add(x, body.and_(place, I32(255)))
        is_inside = body.all(
            body.icmp_unsigned("<", row, height), body.icmp_unsigned("<", column, body.udiv(width, I32(size)))
        )
        own = body.gep(body.bitcast(body.args[5], element.as_pointer()), [index]) if data else None
        if verb.startswith("read"):
            body.store(body.select(exists, element(0), _junk(bits)), own)
        with body.if_then(body.all(exists, is_inside)):
            start = body.gep(base, [body.mul(body.zext(row, I64), body.zext(pitch, I64))])
            pointer = body.gep(body.bitcast(start, element.as_pointer(GLOBAL)), [column])
            if verb.startswith("read"):
                body.store(body.load(pointer), own)
            else:
                body.store(body.load(own) if data else body.add(body.load(pointer), _ones(bits)), pointer)
    body.keep_order()
    body.ret_void()


def _block_1d(module, symbol, name, codes):
    """Value `i` of a work-item lies at `p[lane + i * 16]`."""
    is_read = "Read" in name
    space, code, written = re.fullmatch(
        r"PU3AS([13])K([htjm])()" if is_read else r"PU3AS([13])([htjm])(?:Dv(\d+)_)?\2", codes
    ).groups()
    (bits, type_name), space = _UNSIGNED[code], int(space)
    count = int(
        (re.fullmatch(rf"__spirv_SubgroupBlockReadINTEL_R{type_name}(\d*)", name)[1] if is_read else written) or 1
    )
    assert count in (1, 2, 4, 8), symbol
    element = ir.IntType(bits)
    vector, pointer = _vector(element, count), element.as_pointer(space)
    body = _Body(module, symbol, vector, pointer) if is_read else _Body(module, symbol, VOID, pointer, vector)
    # The specification asks 4 bytes of any global read, but the hardware's message of qwords needs 8.
    is_defined = body.divides(max(4, bits // 8) if is_read and space == GLOBAL else 16, body.args[0])
    places = [body.gep(body.args[0], [body.add(body.lane, I32(index * LANES))]) for index in range(count)]
    body.keep_order()
    if is_read:
        body.give([body.select(is_defined, body.load(each, align=min(bits // 8, 4)), _junk(bits)) for each in places])
        return
    with body.if_then(is_defined):
        for value, place in zip(body.components(body.args[1]), places, strict=True):
            body.store(value, place)
    body.keep_order()
    body.ret_void()


def _prefetch_1d(module, symbol, name, codes, marks):
    bits, type_name = _UNSIGNED[codes.removeprefix("PU3AS1K")]
    count = int(re.fullmatch(rf"intel_sub_group_block_prefetch_{type_name[:2]}([248]?)", name)[1] or 1)
    body = _Body(module, symbol, VOID, ir.IntType(bits).as_pointer(GLOBAL))
    for index in range(count * marks):
        place = body.gep(body.args[0], [body.add(body.lane, I32(index * LANES))])
        body.store(body.add(body.load(place), _ones(bits)), place)
    body.ret_void()


def _matrix_mad(module, symbol, name, codes):
    a_kind, b_kind, depth = re.fullmatch(r"intel_sub_group_(\w+?)_(\w+?)_matrix_mad_k(\d+)", name).groups()
    depth, is_float = int(depth), "f" in a_kind
    assert depth == {"i8": 32, "u8": 32, "f16": 16, "bf16": 16, "tf32": 8}[a_kind], symbol
    rows = next(each for each in (1, 2, 4, 8) if codes == _mad_codes(a_kind, b_kind, each))
    a_type, b_type = (
        (_vector(F32, -(-rows // 2)), _vector(F32, 8)) if depth == 8 else (_vector(I16, rows), _vector(I32, 8))
    )
    sums_type = _vector(F32 if is_float else I32, rows)
    body = _Body(module, symbol, sums_type, a_type, b_type, sums_type)
    a, b = (
        body.array(
            [body.bitcast(each, I32) if each.type == F32 else body.zext(each, I32) for each in body.components(given)]
        )
        for given in body.args[:2]
    )
    sums = body.array(body.components(body.args[2]))
    owners = [spec.owner_of_a(row, k, depth, LANES) for row in range(rows) for k in range(depth)]
    with body.count(rows) as row, body.count(depth) as k:
        entry = body.add(body.mul(row, I32(depth)), k)
        lane, component, part = (body.look_up(each, entry) for each in zip(*owners, strict=True))
        word = body.spirv("GroupBroadcast", "iij", I32, I32(3), body.load(a(component)), lane)
        x = _number(body, a_kind, word, part)
        places = zip(*(spec.place_in_b(each, depth) for each in range(depth)), strict=True)
        component, part = (body.look_up(each, k) for each in places)
        y, before = _number(body, b_kind, body.load(b(component)), part), body.load(sums(row))
        after = body.spirv("ocl_fma", "fff", F32, x, y, before) if is_float else body.add(body.mul(x, y), before)
        body.store(after, sums(row))
    body.give([body.load(sums(I32(row))) for row in range(rows)])


def _mad_codes(a_kind, b_kind, rows):
    """The parameters of the function of so many rows, as the Itanium ABI spells them."""
    if a_kind == "tf32":
        parameters = ("f", -(-rows // 2)), ("f", 8), ("f", rows)
    else:
        parameters = ("st"[a_kind == "u8"], rows), ("ij"[b_kind == "u8"], 8), ("if"["f" in a_kind], rows)
    seen, text = [], ""
    for code, count in parameters:
        if count == 1:
            text += code
        elif (code, count) in seen:
            text += ("S_", "S0_")[seen.index((code, count))]
        else:
            seen.append((code, count))
            text += f"Dv{count}_{code}"
    return text


def _number(body, kind, word, part):
    """One of the elements packed in a dword, as the accumulator's type. tf32 uses ten bits of its mantissa."""
    if kind == "tf32":
        return body.bitcast(body.and_(word, I32(-1 << 13)), F32)
    narrow = I8 if kind in ("i8", "u8") else I16
    bits = body.trunc(body.lshr(word, body.mul(part, I32(narrow.width))), narrow)
    if kind == "f16":
        return body.fpext(body.bitcast(bits, ir.HalfType()), F32)
    if kind == "bf16":
        return body.bitcast(body.shl(body.zext(bits, I32), I32(16)), F32)
    return (body.sext if kind == "i8" else body.zext)(bits, I32)
