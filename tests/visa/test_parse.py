"""What the fuzzer of listings does not write: directives, rarer operands, refusals and limits."""

import struct

import pytest

from tests.fuzz.listings import plain
from xesim import limits
from xesim.hardware.dtypes import fp16, fp32, fp64, int16, int32, uint16, uint32, uint64
from xesim.visa.errors import ListingError, NotModelledError
from xesim.visa.parse import parse
from xesim.visa.syntax import Direct, Immediate, Mark, Name, Null, Statement

HEAD = """.kernel "k"
.decl V v_type=G type=d num_elts=16
.decl P v_type=P num_elts=16
.decl A v_type=A num_elts=16
.function "main"
main:
"""


def statements(text):
    return [each for each in parse(HEAD + text, 64).routines["main"] if isinstance(each, Statement)]


def bits(form, *numbers):
    return tuple(int.from_bytes(struct.pack(form, each), "little") for each in numbers)


def test_a_stack_function_with_a_subroutine():
    unit = parse(
        """\ufeff.version 4.2
        .global_function "f\\x41"
        .funcdecl "g"
        // .decl V0 v_type=G v_name=%null
        .decl X v_type=G type=uw num_elts=32 align=wordx32
        .decl HALF v_type=G type=uw num_elts=16 alias=<X, 32>
        .decl S0 v_type=S num_elts=1 v_name=S000
        .input HALF offset=96 size=32
        .implicit_LOCAL_SIZE X offset=128
        .kernel_attr Target="3d"
        .kernel_attr SimdSize=16
        .kernel_attr NoBarrier
        .function "f_0"
        f_0:
            call (M1, 16) inner_1    /// $1
            fcall (M1, 16) g 3 1     /// $2
            fret (M1, 16)            /// $3
        .function "inner_1" /// Original Name: "inner.1"
        inner_1:
            ret (M1, 16)             /// $5
        //Build option: "-a "b
        """,
        32,
    )
    assert (unit.name, unit.is_kernel, list(unit.routines)) == ("fA", False, ["f_0", "inner_1"])
    assert unit.attributes == {"Target": "3d", "SimdSize": "16", "NoBarrier": ""}
    assert [(each.variable.name, each.start, each.offset, each.nbytes) for each in unit.inputs] == [
        ("X", 32, 96, 32),
        ("X", 0, 128, 64),
    ]
    assert unit.routines["f_0"][2].operands == (Name("g"), Immediate(uint32, (3,)), Immediate(uint32, (1,)))
    assert unit.routines["inner_1"][0] == Mark("inner_1")
    assert unit.routines["inner_1"][1].text == "ret (M1, 16)"


@pytest.mark.parametrize(
    ("text", "dtype", "elements"),
    [
        ("0x8f107654:v", int16, (4, 5, 6, 7, 0, 1, 0xFFFF, 0xFFF8)),
        ("0x8f107654:UV", uint16, (4, 5, 6, 7, 0, 1, 15, 8)),
        ("0x7fb08038:vf", fp32, bits("<f", 1.5, -0.0, -1, 31)),
        ("-1.5:f", fp32, bits("<f", -1.5)),
        ("1e-3:df", fp64, bits("<d", 0.001)),
        ("-0x3f800000:f", fp32, bits("<f", -1)),
        ("0xE400:hf", fp16, (0xE400,)),
        ("0xffffffff:w", int16, (0xFFFF,)),
        ("-2", int32, (2**32 - 2,)),
        ("0x100000000", uint64, (2**32,)),
        ("2*8+1-4:ud", uint32, (13,)),
    ],
)
def test_immediates(text, dtype, elements):
    assert statements(f"mov (M1, 8) V(0,0)<1> {text}")[0].operands[1] == Immediate(dtype, elements)


def test_predefined_variables_are_shared_and_null_has_aliases():
    first, second = (statements(f"mov (M1, 1) V(0,0)<1> {name}(0,1)<0;1,0>")[0].operands[1] for name in ("%cr0", "V14"))
    assert first == second
    assert (first.variable.name, first.start) == ("%cr0", 4)
    (statement,) = statements(".decl N v_type=G type=w num_elts=8 alias=<%null, 0>\nmov (M1, 8) N(0,0)<1> 0:d")
    assert statement.operands[0] == Null()


def test_an_address_register_with_one_element_is_a_scalar_only_as_a_source():
    destination, one, _ = statements("addr_add (M1, 8) A(2)<1> A(1)<1> 4:uw")[0].operands
    many = statements("addr_add (M1, 8) A(0)<1> A(8)<8> 4:uw")[0].operands[1]
    assert plain([destination, one, many]) == plain(
        [Direct(one.variable, uint16, start, stride) for start, stride in ((4, 1), (2, 0), (16, 1))]
    )


def test_a_table_of_jumps():
    (statement,) = statements("switchjmp (M1, 1) V(0,3)<0;1,0> (main, b, main)\nb:")
    assert statement.operands[0].start == 12
    assert statement.operands[1:] == (Name("main"), Name("b"), Name("main"))


@pytest.mark.parametrize("separator", ["\n", " ", "; "])
def test_inline_assembly_may_be_on_one_line(separator):
    lines = "{", ".decl V v_type=G type=UB num_elts=8 alias=<V,4>", "mov (M1_NM, 8) V(0,1)<1> 1:ub"
    lines += "(!P) mov (M1, 8) V(0,2)<1> V(0,0)<1;1,0>", "}", "mov (M1, 8) V(0,1)<1> 1:ub"
    found = [(each.operands[0].start, bool(each.guard), each.number) for each in statements(separator.join(lines))]
    assert found == [(5, False, 1), (6, True, 2), (4, False, 3)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("frob (M1, 8) V(0,0)<1>", "'frob' is not an instruction"),
        ("add (M1, 8) V(0,0)<1> 1:d", "add takes 3 operands, not 2"),
        ("mov (M1, 8) W(0,0)<1> 1:d", "W is not declared"),
        ("mov (M1, 8) 1:d 1:d", "'1:d' is not an operand"),
        ("mov (M1, 8) (-)V(0,0)<1> 1:d", "is not a destination"),
        ("mov (M1, 8) V(0,0)<1> V(0,0)<1;0,1>", "is not a region"),
        ("mov (M1, 8) V(0,0)<1> 1:z", "'z' is not a type"),
        ("mov (M1, 3) V(0,0)<1> 1:d", "cannot have 3 channels"),
        ("mov (M5, 32) V(0,0)<1> 1:d", "32 channels from channel 16"),
        ("(V) mov (M1, 8) V(0,0)<1> 1:d", "V is no predicate"),
        ("add (M1, 8) V(0,0)<1> P 1:d", "the predicate P cannot stand here"),
        (".decl V v_type=G type=d num_elts=1", "V is declared twice"),
        (".decl W v_type=G num_elts=1", "type= is missing"),
        (".decl W v_type=G type=d num_elts=262145", "1,048,576 bytes, the limit"),
        ("main:", "the label main stands twice"),
        ('FILE "a', "a string is not closed"),
        ("}", "this brace closes nothing"),
        ("{" * 65, "more than 64 deep"),
        ('.kernel "other"', "this is a second"),
        ("ret" + " x" * 50_000, "the limit is 100,000"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_text_is_refused_with_its_line(text, words):
    with pytest.raises(ListingError, match="in line 7 of the vISA") as refusal:
        statements(text)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no .kernel"),
        ('.kernel "k"', "no instructions"),
        (HEAD + "{", "a brace open"),
        (HEAD + "goto (M1, 1) away", "no label away"),
        (HEAD + "a:\ncall (M1, 1) a", "no subroutine a"),
    ],
)
def test_an_unfinished_listing_is_refused(text, words):
    with pytest.raises(ListingError, match=words):
        parse(text, 64)


def test_too_long_a_listing_is_refused():
    with pytest.raises(ListingError, match="the limit is 67,108,864"):
        parse("\n" * (limits.MAX_VISA_CHARS + 1), 64)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("load_lz.RGBA (M1_NM, 16) 0x0:uw %bss V.0 %null.0 V.0", "images and samplers"),
        ("sample_l.R (M1, 16) 0x0:uw S31 %bss V.0", "images and samplers"),
        ("lsc_store_quad.tgm (M1, 16) bss(V)[V,V]:a32 V:d32.xyzw", "images and samplers"),
        ("raw_sends.8.1.2.0 (M1, 16) 0x0:ud 0x0:ud V.0 V.0 %null.0", "ray tracing"),
        ("lfsr.b32 (M1, 16) V(0,0)<1> V(0,0)<1;1,0> 1:d", "after Xe2"),
    ],
)
def test_what_is_not_modelled_is_named_with_its_source(text, what):
    with pytest.raises(NotModelledError, match=rf"{what}.* not modelled, in line 9 of the vISA \(from a.cl:3\)"):
        statements(f'FILE "a.cl"\nLOC 3\n{text}')
