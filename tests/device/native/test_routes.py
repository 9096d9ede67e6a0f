"""`lowering=`, and what a run says of the way that each message went."""

import types

import numpy as np
import pytest

import xesim as xe
from tests.device.native.conftest import CPU
from xesim.device.sycl import discovery
from xesim.device.sycl.recipe import Recipe

INTEL = "Intel(R) Corporation"


@xe.kernel
def mixed(item, surface, out):
    xe.prefetch_2d(xe.TDesc(surface, 64, 8, 64, 0, 0, 2, 8))
    rows = xe.load_2d(xe.TDesc(surface, 64, 8, 64, 0, 0, 16, 3))
    column = xe.load_2d(xe.TDesc(surface, 64, 8, 64, 0, 0, 2, 8))
    xe.store_block(out, rows[:16] + rows[32:] + column)
    xe.store_block(out + 16, xe.gather(surface, byte_offsets=xe.arange(4) * 64))


def run_mixed(**options):
    surface, out = np.arange(128, dtype=np.int32).reshape(8, 16), np.zeros(20, np.int32)
    run = xe.launch(mixed, surface, out, **{"device": CPU, **options})
    assert out.tolist() == [*(surface[0] + surface[2] + surface[:, :2].ravel()), *surface[:4, 0]]
    return run


def test_a_run_says_which_way_each_message_went_and_why(pretend):
    pretend()
    run = run_mixed()
    assert run.lowering == "native"
    assert "native lowering: 2 native and 4 portable" in repr(run)
    assert [line.split("  ")[-1] for line in repr(run.routes).splitlines()[1:]] == [
        "block2d_prefetch d32 1x2x8 -> portable: no builtins make up its shape, so it is dropped",
        "block2d_load d32 1x16x3 -> intel_sub_group_2d_block_read_32b_2r16x1c"
        " + intel_sub_group_2d_block_read_32b_1r16x1c: no builtin has its shape",
        "block2d_load d32 1x2x8 -> portable: no builtins make up its shape",
        "block_store d32 x16 -> intel_sub_group_block_write_ui: portable at an address that is no multiple of 16",
        "gather d32 x4 -> portable: each lane has its own address, which needs no builtin",
        "block_store d32 x4 -> portable: a builtin moves a unit for each of the 16 lanes, and it leaves some with none",
    ]
    first = mixed.__wrapped__.__code__.co_firstlineno + 2
    assert [(each.file, each.line - first) for each in run.routes] == [(__file__, each) for each in (0, 1, 2, 3, 4, 4)]


def test_a_gpu_without_2d_messages_keeps_its_1d_blocks(pretend):
    pretend("dg2")
    routes = run_mixed(lowering="native").routes
    assert [each.message for each in routes if each.is_native] == ["block_store d32 x16"]
    assert routes[1].reason == "the GPU has no 2D block messages"


def test_portable_can_be_asked_of_a_gpu(pretend):
    pretend()
    assert [run_mixed(lowering=each).lowering for each in ("native", "portable", "auto")] == [
        "native",
        "portable",
        "native",
    ]
    assert not any(each.is_native for each in run_mixed(lowering="portable").routes)


@xe.kernel
def too_tall(item, surface):
    xe.store_2d(xe.TDesc(surface, 64, 16, 64, 0, 0, 16, 16), xe.arange(256))


def test_an_illegal_shape_is_not_split_into_legal_ones(native):
    (route,) = native(too_tall, np.zeros((16, 16), np.int32), check="report")
    assert (route.is_native, route.reason) == (False, "it breaks block2d-store-height")


def test_a_cpu_is_portable_and_refuses_native():
    assert run_mixed().lowering == "portable"
    with pytest.raises(xe.DeviceError, match=r'lowering="native" needs an Intel GPU .*opencl:cpu.* is not one'):
        run_mixed(lowering="native")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lowering": "fast"}, "lowering must be one of 'auto', 'native', 'portable', not 'fast'"),
        ({"lowering": None}, "lowering must be one of"),
        ({"lowering": "native", "device": "sim"}, "needs a device"),
    ],
)
def test_bad_lowerings(options, message):
    with pytest.raises(ValueError, match=message):
        run_mixed(**options)


@pytest.mark.parametrize(
    ("is_gpu", "vendor", "pci_id", "name"),
    [
        pytest.param(True, INTEL, 0x0BD5, "pvc", id="Max 1550"),
        pytest.param(True, INTEL, 0x0BDA, "pvc", id="Max 1100"),
        pytest.param(True, INTEL, 0xE20B, "bmg", id="Arc B580"),
        pytest.param(True, INTEL, 0x56A0, "dg2", id="Arc A770"),
        pytest.param(True, INTEL, 0x56C0, "dg2", id="Flex 170"),
        pytest.param(True, INTEL, 0x0BD4, None, id="Max 1550VG, with no DPAS"),
        pytest.param(True, INTEL, 0x64A0, None, id="Lunar Lake"),
        pytest.param(True, INTEL, 0xB080, None, id="Panther Lake"),
        pytest.param(True, INTEL, 0x7D55, None, id="Meteor Lake"),
        pytest.param(True, INTEL, None, None, id="a driver that gives no id"),
        pytest.param(False, INTEL, 0x0BD5, None, id="a CPU"),
        pytest.param(True, "Another", 0x56A0, None, id="another maker's"),
    ],
)
def test_only_a_modelled_gpu_is_taken_for_one(monkeypatch, is_gpu, vendor, pci_id, name):
    facts = {"device_id": pci_id} if pci_id else {}
    monkeypatch.setattr(discovery.import_dpctl().utils, "intel_device_info", lambda _: facts)
    backend = types.SimpleNamespace(name="level_zero")
    gpu = discovery.modelled_gpu.__wrapped__(types.SimpleNamespace(is_gpu=is_gpu, vendor=vendor, backend=backend))
    assert (gpu and gpu.name) == name


@pytest.mark.parametrize("backend", ["opencl", "level_zero"])
@pytest.mark.parametrize("gpu", [None, *map(xe.get_arch, ("pvc", "bmg", "dg2"))], ids=str)
def test_more_than_32_threads_pin_128_registers_on_every_intel_gpu(gpu, backend):
    def options(threads, **device):
        return Recipe.choose(gpu, "auto", threads, 1 << 14, is_cpu=False, **device).options(backend)

    assert "128-GRF" in options(33)
    assert "128-GRF" not in options(32)
    assert gpu or "GRF" not in options(33, is_intel_gpu=False)
