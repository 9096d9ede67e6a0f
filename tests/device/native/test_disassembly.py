"""What Intel's compiler makes of the native lowering. A build succeeds even if a builtin vanishes, so these count."""

import re
import subprocess

import numpy as np
import pytest

import xesim as xe
from tests.device.native import messages, specification as spec
from tests.device.native.test_running import case_named, selftest_check
from tests.device.native.test_shapes import UNUSED, message_of
from tests.kernels.catalog import CASES
from xesim.device.sycl import ocloc
from xesim.hardware.cache_hints import _LEGAL

pytestmark = pytest.mark.usefixtures("needs_ocloc")
with_2d = pytest.mark.parametrize("arch", ["pvc", "bmg"])


def disassemble(call, **options):
    return xe.disassemble(call.function, *call.args, **call.kwargs, **options)


def per_lane(assembly):
    """The loads, stores and atomics in which each lane has an address. The others are transposed, or 2D."""
    return [each for each in assembly.messages if re.match(r"(load|store|atomic\w*)\.\w+\.d\w*[^t](\.|$)", each)]


def calls(disassembly, word):
    return sum(word in name for route in disassembly.routes for name in route.builtins)


@with_2d
def test_the_copy_is_2d_messages_alone(arch):
    source = np.zeros((1024, 1024), np.float16)
    copy = xe.disassemble(xe.kernels.copy, source, np.empty_like(source), arch=arch)
    (loop,) = copy.assembly.loops
    # A thread's tile is eight cache lines wide.
    assert {name.partition(".")[0]: count for name, count in loop.messages.items()} == {
        "load_block2d": 8,
        "store_block2d": 8,
    }
    assert not per_lane(copy.assembly)
    assert (copy.registers, copy.spill_bytes, copy.private_bytes) == (128, 0, 0)


@with_2d
def test_the_portable_copy_is_not(arch):
    copy = disassemble(case_named("copy"), arch=arch, lowering="portable")
    assert copy.lowering == "portable"
    assert {each.partition(".")[0] for each in per_lane(copy.assembly)} == {"load", "store"}
    assert "block2d" not in str(copy.assembly)


@with_2d
def test_the_inner_loop_of_the_bf16_gemm(arch):
    a = np.zeros((1024, 1024), xe.bf16.dtype)
    gemm = xe.disassemble(xe.kernels.gemm, a, a, np.empty(a.shape, np.float32), arch=arch)
    (loop,) = gemm.assembly.loops
    # A step of a thread is 32 x 64 x 32, and a DPAS 8 x 16 x 16. It loads A once and B in four, and prefetches each.
    assert loop.mix["dpas"] == 4 * 4 * 2
    assert loop.messages == {"load_block2d.ugm.d16.a64.ca.ca": 1 + 2, "load_block2d.ugm.d16v.a64.ca.ca": 4}
    assert len(re.findall(r"send\S+ +\S+ +null .*load_block2d", str(loop))) == 2
    assert loop.mix.total() - (32 + 7) <= 3 * (32 + 7)
    assert len(re.findall(r"dpas\.8x8 .*:bf .*:bf", str(loop))) == 32
    assert (gemm.registers, gemm.spill_bytes, gemm.private_bytes) == (256, 0, 0)


SLOW = (
    *("gemm-gptq", "gemm-mx", "gru", "paged-attention"),
    *("attention-128", "attention-256", "attention-causal-ragged", "attention-dropout"),
)
"""These take long to compile for three GPUs, so they need `--whole-library`."""


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        is_all = metafunc.config.getoption("--whole-library")
        metafunc.parametrize("case", [each for each in CASES if is_all or each.name not in SLOW], ids=str)


def test_every_library_kernel_compiles_with_all_its_builtins(case):
    assert {"pvc", "bmg"} <= set(case.archs)
    for arch in case.archs:
        last = disassemble(case.make(), arch=arch)
        for each in (*last.earlier, last):
            mix = each.assembly.mix
            assert mix.total() > 50
            assert not mix["call"]
            # The compiler may unroll a loop, so there can be more.
            assert mix["dpas"] >= calls(each, "matrix_mad")
            assert mix["store_block2d"] >= calls(each, "2d_block_write")
            assert mix["load_block2d"] >= calls(each, "2d_block_read") + calls(each, "2d_block_prefetch")
            if arch == "dg2":
                assert not re.search(r"block2d|dpas|:df\b", str(each.assembly))


@with_2d
@pytest.mark.parametrize("action", ["load", "store", "prefetch"])
def test_every_2d_builtin_is_one_message_of_its_kind(action, arch):
    shapes = [message_of(name)[1:] for name in spec.FUNCTIONS_2D if message_of(name)[0] == action and name != UNUSED]
    found = xe.disassemble(*messages.arguments(action, shapes), arch=arch).assembly.messages
    kinds = [f"d{8 * block.elem_bytes}{'v' * block.vnni}{'t' * block.transpose}" for block, _ in shapes]
    verb = "store_block2d" if action == "store" else "load_block2d"
    found = [name.split(".")[2] for name in found.elements() if name.startswith(verb)]
    # The compiler prefetches whole cache lines with whatever element suits it.
    assert len(found) == len(kinds) if action == "prefetch" else sorted(found) == sorted(kinds)


@with_2d
@pytest.mark.parametrize(
    ("name", "b", "a"),
    [
        ("fp16 x fp16", "hf", "hf"),
        ("bf16 x bf16", "bf", "bf"),
        ("tf32 x tf32", "tf32", "tf32"),
        ("int8 x int8", "b", "b"),
        ("int8 x uint8", "ub", "b"),
        ("uint8 x int8", "b", "ub"),
        ("uint8 x uint8", "ub", "ub"),
    ],
)
def test_every_dpas_builtin_has_its_rows_and_types(name, b, a, arch):
    check = selftest_check(f"DPAS {name}")
    text = str(xe.disassemble(check.function, *check.args, arch=arch).assembly)
    found = re.findall(r"dpas\.8x(\d) +\S+ +\S+ +\S+ +\S+:(\w+) +\S+:(\w+)", text)
    assert sorted(found) == [(rows, b, a) for rows in "1111222244448"]


@xe.kernel
def blocks_1d(item, source, target):
    local = xe.local_memory(64, source.dtype) + item.get_local_id(0) * 16
    xe.prefetch_block(source + 64, 32)
    xe.store_block(local, xe.load_block(source, 32, l1="streaming", l2="uncached"))
    xe.barrier()
    xe.store_block(target, xe.load_block(local + 16, 16), l1="write_through", l2="write_back")


@pytest.mark.parametrize("arch", ["pvc", "bmg", "dg2"])
def test_1d_blocks_are_transposed_messages(arch):
    found = xe.disassemble(blocks_1d, np.zeros(128, np.int32), np.zeros(16, np.int32), arch=arch).assembly.messages
    sizes = {}
    for name in found:
        if parts := re.fullmatch(r"(\w+\.\w+)\.d(\d+)x(\d+)t\.a\d+(.*)", name):
            sizes.setdefault(parts[1] + parts[4], set()).add(int(parts[2]) // 8 * int(parts[3]))
    expected = {"load.ugm.ca.ca": 128, "load.ugm.st.uc": 128, "store.slm": 128, "load.slm": 64, "store.ugm.wt.wb": 64}
    if arch == "dg2":
        assert expected.pop("load.ugm.ca.ca") not in sizes.get("load.ugm.ca.ca", ())
    assert all(size in sizes.get(name, ()) for name, size in expected.items()), found


@pytest.mark.parametrize("arch", ["pvc", "bmg", "dg2"])
def test_an_atomic_add_is_the_hardwares_own(arch):
    mix = disassemble(case_named("gemm-split-k"), arch=arch).assembly.mix
    assert {name for name in mix if name.startswith("atomic")} == {"atomic_fadd"}


@xe.kernel
def hinted(item, surface, action, l1, l2):
    """Two messages share a pointer, and only one has hints."""
    first, second = (xe.TDesc(surface, 64, 16, 64, 0, y, 16, 8) for y in (0, 8))
    if action == "prefetch":
        xe.prefetch_2d(first, l1=l1, l2=l2)
    data = xe.load_2d(first, **{"l1": l1, "l2": l2} if action == "load" else {}) + xe.load_2d(second)
    xe.store_2d(first, data, **{"l1": l1, "l2": l2} if action == "store" else {})
    xe.store_2d(second, data)


@with_2d
@pytest.mark.parametrize("action", ["load", "store", "prefetch"])
def test_cache_hints_reach_their_own_message(action, arch):
    codes = {
        "uncached": "uc",
        "cached": "ca",
        "streaming": "st",
        "read_invalidate": "ri",
        "write_back": "wb",
        "write_through": "wt",
    }
    for l1, l2 in set(_LEGAL[action]) - {("none", "none")}:
        found = xe.disassemble(hinted, np.zeros((16, 16), np.int32), action, l1, l2, arch=arch).assembly.messages
        verb = "store" if action == "store" else "load"
        # On bmg the same code of the message word invalidates in both caches.
        second = "ri" if (arch, l1) == ("bmg", "read_invalidate") else codes[l2]
        assert [name for name in found.elements() if re.search(r"block2d.*a64\.", name)] == [
            f"{verb}_block2d.ugm.d32.a64.{codes[l1]}.{second}"
        ]


@xe.kernel
def hoard(item, data, count: xe.Const[int]):
    rows = [xe.load_block(data + 64 * index, 64) for index in range(count)]
    for _ in xe.range(data.shape[0]):
        rows = [xe.fma(row, row, rows[index - 1]) for index, row in enumerate(rows)]
    xe.store_block(data, sum(rows))


@pytest.mark.parametrize(
    ("count", "threads", "registers", "spills"),
    [(4, 1, 128, False), (40, 32, 256, False), (40, 33, 128, True), (80, 1, 256, True)],
)
def test_the_large_register_file_is_asked_for_when_it_is_needed_and_fits(count, threads, registers, spills):
    result = xe.disassemble(hoard, np.zeros(8192, np.float32), count, threads=threads)
    assert (result.registers, result.spill_bytes > 0) == (registers, spills)


@pytest.mark.parametrize(("threads", "registers"), [(32, 256), (33, 128)])
def test_dg2_has_256_registers_only_for_32_threads(threads, registers):
    assert xe.disassemble(hoard, np.zeros(8192, np.float32), 20, threads=threads, arch="dg2").registers == registers


@pytest.mark.parametrize(
    ("arch", "chosen", "threads", "count", "registers"),
    [
        ("bmg", 256, 1, 4, 256),
        ("ptl", 96, 1, 4, 96),
        ("ptl", None, 40, 40, 192),
        ("ptl", None, 64, 4, 128),
        ("cri", None, 32, 80, 512),
    ],
)
def test_the_compiler_gives_the_registers_that_were_chosen_or_that_fit(arch, chosen, threads, count, registers):
    options = {"arch": arch, "registers": chosen, "threads": threads}
    assert xe.disassemble(hoard, np.zeros(8192, np.float32), count, **options).registers == registers


@pytest.mark.parametrize("arch", ["pvc", "bmg", "dg2"])
def test_the_longest_1d_block_is_the_compilers(arch, tmp_path):
    """A read of 512 bytes is one message where the GPU allows it, and otherwise two."""
    (tmp_path / "k.cl").write_text(
        "__attribute__((intel_reqd_sub_group_size(16))) kernel void k(global ulong *a, global ulong *b)"
        "{ intel_sub_group_block_write_ul4(b, intel_sub_group_block_read_ul4(a)); }"
    )
    for words in ("compile -file k.cl -output k -output_no_suffix", "disasm -file k.bin -dump parts"):
        subprocess.run([ocloc.find(), *words.split(), "-device", arch], cwd=tmp_path, check=True, capture_output=True)
    qwords = re.findall(r"load\.ugm\.d64x(\d+)t", (tmp_path / "parts/.text.k.asm").read_text())
    assert 8 * max(map(int, qwords)) == xe.get_arch(arch).max_block_1d_bytes


def test_nothing_runs_and_earlier_launches_are_kept():
    call = case_named("gemm-split-k")
    before = call.outputs["out"].tobytes()
    result = disassemble(call)
    assert call.outputs["out"].tobytes() == before
    assert [each.name for each in (*result.earlier, result)] == ["copy_elements", "gemm_kernel"]
    assert repr(result).startswith("gemm_kernel for pvc, native lowering\n  128 registers, 0 bytes spilled")


@xe.kernel
def doubles(item, data):
    xe.store_block(data, xe.load_block(data, 16) * 0.1)


def test_fp64_shows_on_pvc_and_is_refused_for_dg2():
    assert re.search(r":df\b", str(xe.disassemble(doubles, np.zeros(16)).assembly))
    with pytest.raises(xe.DeviceError, match=r"(?s)compile failed for dg2.*Double type is not supported"):
        xe.disassemble(doubles, np.zeros(16), arch="dg2")
