"""The native lowering's splitting and placing of registers, run with stand-ins against the simulator."""

import numpy as np
import pytest

import xesim as xe
from tests.device.native import messages, specification as spec
from tests.device.native.conftest import CPU
from tests.device.native.test_shapes import UNUSED, message_of
from tests.kernels.catalog import CASES
from xesim.cli.selftest.checks import all_checks
from xesim.device.sycl import recipe
from xesim.device.sycl.dialect import SpirvDialect
from xesim.hardware.block2d import Block2d

LIBRARY = ("copy", "gemm-col-major", "gemm-slm", "transpose", "layer-norm", "attention-dropout")
"""The CPU device takes minutes to build the whole library with stand-ins."""


def case_named(name):
    return next(case for case in CASES if case.name == name).make()


@pytest.mark.parametrize("family", ["read_8b", "read_16b", "read_32b", "read_trans", "write"])
def test_every_2d_builtin_at_every_edge(family, native):
    names = [name for name in spec.FUNCTIONS_2D if f"_{family}" in name and name != UNUSED]
    action = message_of(names[0])[0]
    routes = native(*messages.arguments(action, [message_of(name)[1:] for name in names]), **messages.OPTIONS)
    assert [each.builtins for each in routes if each.is_native] == [(name,) for name in names]


@pytest.mark.parametrize(
    ("action", "shapes"),
    [
        pytest.param(
            "load", [(Block2d(2, 32, 7), 2), (Block2d(2, 32, 3), 4), (Block2d(1, 64, 8), 1)], id="split-loads"
        ),
        pytest.param("load", [(Block2d(8, 8, 3), 8), (Block2d(4, 16, 2), 2), (Block2d(2, 16, 2), 1)], id="other-units"),
        pytest.param(
            "load", [(Block2d(2, 16, 1, 2), 2), (Block2d(2, 8, 3, 4), 2), (Block2d(4, 8, 3), 4)], id="padding"
        ),
        pytest.param("load", [(Block2d(2, 16, 6, 2, vnni=True), 4), (Block2d(1, 16, 8, 4, vnni=True), 4)], id="packed"),
        pytest.param("load", [(Block2d(4, 8, rows, transpose=True), 4) for rows in (7, 8, 32)], id="transposed"),
        pytest.param(
            "store", [(Block2d(2, 32, 7), 2), (Block2d(1, 64, 3), 1), (Block2d(1, 64, 5), 4)], id="split-stores"
        ),
        pytest.param(
            "store", [(Block2d(8, 8, 3), 8), (Block2d(4, 8, 6), 4), (Block2d(4, 4, 4), 4)], id="shuffled-stores"
        ),
    ],
)
def test_messages_with_no_builtin_of_their_shape(action, shapes, native):
    routes = native(*messages.arguments(action, shapes), **messages.OPTIONS)
    assert [(each.is_native, bool(each.reason)) for each in routes if "2d" in each.message] == [
        (True, block != Block2d(2, 16, 1, 2)) for block, _ in shapes
    ]


def test_a_load_into_too_few_registers_fills_only_those(native):
    shapes = [(Block2d(2, 32, 7), 2)]
    assert native(*messages.arguments("load", shapes), 48, **messages.OPTIONS, check="report")[0].is_native


@xe.kernel
def constants_and_scalars(item, surface, out):
    tdesc = xe.TDesc(surface, 64, 8, 64, 0, 0, 16, 2)
    corner = xe.load_2d(xe.TDesc(surface, 64, 8, 64, 2, 5, 16, 2), size=1)[0]
    xe.store_2d(tdesc, xe.vector(np.arange(32, dtype=np.int32) ** 2))
    xe.store_block(out, xe.arange(32) * 7)
    a, b = (xe.vector((np.arange(size) % 11 - 5).astype(np.int8)) for size in (64, 512))
    xe.store_block(out + 32, xe.dpas(None, a=a, b=b) + corner)


def test_operands_that_are_constants_or_scalars(native):
    surface = np.arange(128, dtype=np.int32).reshape(8, 16)
    assert all(
        each.is_native for each in native(constants_and_scalars, surface, np.zeros(64, np.int32), check="report")
    )


def test_a_prefetch_names_each_byte_of_its_block_once(pretend):
    pretend(marks_prefetches=True)
    blocks = Block2d(2, 32, 23), Block2d(1, 16, 32, 2), Block2d(1, 64, 3), Block2d(8, 4, 5), Block2d(4, 8, 8, 2)
    kernel, _, _, shapes = messages.arguments("prefetch", [(each, None) for each in blocks])
    marks = marked(kernel, (len(blocks), len(messages.CORNERS), messages.ROWS, messages.PITCH_BYTES), shapes)
    expected = np.zeros_like(marks)
    for surfaces, block in zip(expected, blocks, strict=True):
        for surface, (x, y) in zip(surfaces, messages.CORNERS, strict=True):
            end = min(x + block.elem_bytes * block.width * block.array_len, messages.WIDTH_BYTES)
            surface[max(y, 0) : y + block.height, max(x, 0) : end] = 1
    np.testing.assert_array_equal(marks, expected)


@xe.kernel
def prefetch_rows(item, _, outputs, sizes: xe.Const[tuple]):
    for out, nbytes in zip(outputs, sizes, strict=True):
        xe.prefetch_block(out + 8, nbytes)


def test_a_1d_prefetch_does_too(pretend):
    pretend(marks_prefetches=True)
    sizes = 16, 32, 64, 256, 512
    marks = marked(prefetch_rows, (len(sizes), 640), sizes, groups=1)
    assert marks.tolist() == [[0] * 8 + [1] * each + [0] * (632 - each) for each in sizes]


def marked(kernel, shape, constants, **options):
    """Only an array that stays on the device shows what a prefetch did to it."""
    xe.devices()
    import dpnp

    marks = dpnp.zeros(shape, dtype=np.uint8, device=CPU)
    xe.launch(kernel, np.zeros(1), tuple(marks), constants, device=CPU, **messages.OPTIONS | options)
    return marks.asnumpy()


def selftest_check(name):
    return next(each for each in all_checks(xe.get_arch("pvc")) if each.name == name)


@pytest.mark.parametrize("name", ["d8 global", "d32 SLM", "d64 global"])
def test_1d_blocks_at_any_alignment(name, native):
    check = selftest_check(f"1D block {name}")
    routes = native(check.function, *check.args, **check.options)
    assert {verb for each in routes for verb in ("read", "write") if verb in str(each.builtins)} == {"read", "write"}


@xe.kernel
def as_qwords(item, source, out):
    """Dwords from each alignment that they may have, which the lanes then hold as qwords."""
    xe.store_block(out + 32 * item.get_group(0), xe.load_block(source + item.get_group(0), 64).view(xe.uint64) + 1)


def test_a_1d_load_in_wider_units_than_its_address_allows(native):
    routes = native(as_qwords, np.arange(128, dtype=np.uint32), np.zeros(128, np.uint64), groups=4)
    assert routes[0].builtins == ("intel_sub_group_block_read_ul2",)


@xe.kernel
def narrow_pitch(item, source, out):
    xe.store_block(out, xe.load_2d(xe.TDesc(source, 72, 16, 72, 0, 0, 16, 4)))


def test_a_pitch_that_the_builtins_leave_undefined_is_not_launched_unasked(pretend):
    pretend()
    arguments = narrow_pitch, np.arange(288, dtype=np.int32), np.zeros(64, np.int32)
    with pytest.raises(xe.KernelError, match='lowering="portable"'):
        xe.launch(*arguments, device=CPU)
    assert xe.cross_check(*arguments, device=CPU, lowering="portable").is_exact
    assert xe.launch(*arguments, device=CPU, allow="block2d-pitch-multiple").lowering == "native"


def test_1d_blocks_by_the_cpu_devices_own_builtins(native, pretend):
    """It has them, so here Intel's reading of the specification stands in place of ours."""
    check = selftest_check("1D block d16 global")
    pretend(with_1d=False)
    assert any(each.is_native for each in native(check.function, *check.args, **check.options))


@pytest.mark.parametrize("name", ["fp16 x fp16", "tf32 x tf32", "uint8 x int8"])
def test_dpas_of_every_height(name, native):
    check = selftest_check(f"DPAS {name}")
    routes = native(check.function, *check.args, **check.options)
    assert [len(each.builtins) for each in routes if "mma" in each.message] == [1, 1, 2, 1, 2, 2, 3, 1]


def pytest_generate_tests(metafunc):
    if "library_case" in metafunc.fixturenames:
        is_all = metafunc.config.getoption("--whole-library")
        metafunc.parametrize("library_case", [each.name for each in CASES] if is_all else LIBRARY)


def test_library_kernels(library_case, pretend):
    pretend()
    call = case_named(library_case)
    result = xe.cross_check(call.function, *call.args, device=CPU, **call.kwargs)
    assert result.lowering == "native"
    assert result, f"{result}\n{result.routes}"


def test_code_that_is_unrolled_and_inlined_as_for_a_gpu(native, monkeypatch):
    monkeypatch.setattr(recipe, "SpirvDialect", lambda is_cpu: SpirvDialect(is_cpu=False))
    call = case_named("gemm-slm")
    assert any(each.is_native for each in native(call.function, *call.args, **call.kwargs))
