"""Gives `xesim layout` a C++ type, spelled in some random way, and then that text damaged."""

import argparse
import contextlib
import io
import random

import xesim as xe
from tests.fuzz.texts import assert_is_clear, damaged
from xesim.cli.layout import parse_type
from xesim.cli.main import main

_LAYOUT_CODES = {"linear": 0, "tiled": 1, "vnni_tiled": 2, "transpose_tiled": 3, "vnni_tiled_col_major": 4}
_ELEMENTS = {"float": xe.fp32, "sycl::half": xe.fp16, "gpu::xetla::bf16": xe.bf16, "uint8_t": xe.uint8, None: None}
_WORDS = ("tile_desc_t<", "tile_t<", "TileDesc(", "reg_layout::", "(uint32_t)", "tiled", "*2", "1024", "1048576")


def _spelled(choose, sizes, layout, element):
    def gap():
        return choose.choice(["", "", " ", "\n\t", " /* x, y */ ", " // <1>\n"])

    forms = ("{0}", "{0}u", "{0}UL", "{0:#x}", "(uint32_t){0}", "(unsigned int){0}", "1 * {0}")
    parameters = [choose.choice(forms).format(each) for each in sizes]
    names = [f"reg_layout::{layout}", f"(gpu::xetla::reg_layout){_LAYOUT_CODES[layout]}"]
    parameters += choose.choice([[each] for each in names] + [[]] * (layout == "tiled"))
    text = f"{choose.choice(['', 'subgroup::'])}tile_desc_t{gap()}<{','.join(gap() + p + gap() for p in parameters)}>"
    text = f"tile_t<{gap()}{element}{gap()},{gap()}{text}>" if element else text
    return choose.choice(["{}", "using desc = {};", "error: no match for '{}'"]).replace("{}", text)


def check(seed):
    choose = random.Random(seed)
    block = choose.choice([1, 4, 8, 16]), choose.choice([1, 4, 8])
    sizes = block[0] * choose.randint(1, 3), block[1] + choose.choice([0, 3, 4, 8]), *block
    layout, element = choose.choice(list(_LAYOUT_CODES)), choose.choice(list(_ELEMENTS))
    text = _spelled(choose, sizes, layout, element)
    assert parse_type(text) == (xe.TileDesc(*sizes, layout), _ELEMENTS[element]), text

    text = damaged(choose, text, _WORDS)
    try:
        parse_type(text)
    except (ValueError, argparse.ArgumentTypeError) as error:
        assert_is_clear(str(error))
    if seed % 10 == 0:  # the whole command, which also draws
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as errors:
            status = main(["layout", "--", text])
        assert (status, bool(out.getvalue()), bool(errors.getvalue())) in ((0, True, False), (2, False, True)), text
