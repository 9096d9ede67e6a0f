"""The platform and its one device."""

from __future__ import annotations

import functools
import struct
import time
from collections.abc import Iterable

from xesim.device.info import SIMULATED
from xesim.driver.api.calls import Answers, Uint, creating, entry, informing, is_answered, text, uints, words
from xesim.driver.api.entry_points import ENTRY_POINTS
from xesim.driver.api.errors import Error, require
from xesim.driver.api.objects import check_device, device_handle, platform_handle
from xesim.driver.channel import WORD_BYTES
from xesim.driver.gpus import Gpu
from xesim.driver.process import Caller
from xesim.hardware.arch import CACHE_LINE_BYTES
from xesim.visa.ranges import MAX_WORK_ITEMS

BASE_ALIGNMENT_BYTES = 128
MAX_ARGUMENT_BYTES = 2048
_VENDOR = "Intel(R) Corporation"
_DEFAULT_TYPE, _GPU_TYPE, _KNOWN_TYPES, _ALL_TYPES = 1, 4, 31, 0xFFFFFFFF
_SPIRV_VERSIONS = [(1, minor) for minor in range(6)]
_FLOATS = 0b111111
"""Denormals, infinities, three kinds of rounding, and fused multiply-adds."""
_CORRECTLY_ROUNDED = 1 << 7


def now() -> int:
    """The device's clock, in nanoseconds. A kernel takes as long as xesim takes to run it."""
    return time.monotonic_ns()


def check_device_type(wanted: int) -> None:
    require(wanted & _ALL_TYPES == _ALL_TYPES or 0 < wanted <= _KNOWN_TYPES, Error.INVALID_DEVICE_TYPE)
    require(wanted & (_DEFAULT_TYPE | _GPU_TYPE), Error.DEVICE_NOT_FOUND)


def _list_one(caller: Caller, handle: int, room: int, target: int, count_target: int) -> None:
    require(room if target else count_target)
    caller.channel.write(target, words(handle))
    caller.channel.write(count_target, uints(1))


@entry("clGetPlatformIDs", "clIcdGetPlatformIDsKHR")
def get_platforms(caller: Caller, room: Uint, target: int, count_target: int) -> None:
    _list_one(caller, platform_handle(caller), room, target, count_target)


@entry("clGetDeviceIDs")
def get_devices(caller: Caller, platform: int, wanted: int, room: Uint, target: int, count_target: int) -> None:
    caller.channel.write(count_target, uints(0))
    check_device_type(wanted)
    _list_one(caller, device_handle(caller), room, target, count_target)


@entry("clRetainDevice", "clReleaseDevice", "clRetainDeviceEXT", "clReleaseDeviceEXT")
def count_device(caller: Caller, device: int) -> None:
    check_device(caller, device)


@entry("clUnloadCompiler", "clUnloadPlatformCompiler")
def unload_compiler(caller: Caller) -> None:
    """ocloc is never loaded."""


@entry("clGetHostTimer")
def get_host_timer(caller: Caller, device: int, target: int) -> None:
    get_timers(caller, device, target, target)


@entry("clGetDeviceAndHostTimer")
def get_timers(caller: Caller, device: int, device_target: int, host_target: int) -> None:
    check_device(caller, device)
    require(device_target and host_target)
    moment = words(now())
    for target in device_target, host_target:
        caller.channel.write(target, moment)


@creating("clGetExtensionFunctionAddress", has_error_code=False)
def get_function(caller: Caller, name: int) -> int:
    wanted = caller.channel.read_text(name).decode(errors="replace") if name else ""
    if not is_answered(wanted):
        return 0
    return caller.channel.read_words(caller.process.entry_points + WORD_BYTES * ENTRY_POINTS.index(wanted), 1)[0]


@creating("clGetExtensionFunctionAddressForPlatform", has_error_code=False)
def get_platform_function(caller: Caller, platform: int, name: int) -> int:
    return get_function(caller, name)


def _version(major: int, minor: int = 0) -> int:
    return major << 22 | minor << 12


def _with_versions(names: Iterable[tuple[str, int]]) -> bytes:
    return b"".join(struct.pack("=I64s", version, name.encode()) for name, version in names)


def _versioned_extensions(gpu: Gpu) -> bytes:
    return _with_versions((name, _version(2 if "dot_product" in name else 1)) for name in gpu.extensions)


@informing("clGetPlatformInfo")
def describe_platform(caller: Caller, platform: int) -> Answers:
    return {
        0x0900: text("FULL_PROFILE"),  # PROFILE
        0x0901: text("OpenCL 3.0 "),  # VERSION
        0x0902: text(f"Intel(R) OpenCL Graphics {SIMULATED}"),  # NAME
        0x0903: text(_VENDOR),  # VENDOR
        0x0904: text(" ".join(caller.gpu.extensions)),  # EXTENSIONS
        0x0905: words(1),  # HOST_TIMER_RESOLUTION
        0x0906: uints(_version(3)),  # NUMERIC_VERSION
        0x0907: _versioned_extensions(caller.gpu),  # EXTENSIONS_WITH_VERSION
        0x0920: text("XESIM"),  # ICD_SUFFIX_KHR
        0x0921: uints(0),  # UNLOADABLE_KHR
    }


@informing("clGetDeviceInfo")
def describe_device(caller: Caller, device: int) -> Answers:
    check_device(caller, device)
    return _describe(caller.gpu, platform_handle(caller))


@functools.cache
def _describe(gpu: Gpu, platform: int) -> Answers:
    return _identity(gpu, platform) | _sizes(gpu) | _arithmetic(gpu) | _abilities(gpu) | _ABSENT


def _identity(gpu: Gpu, platform: int) -> dict[int, bytes]:
    return {
        0x1000: words(_GPU_TYPE),  # TYPE
        0x1001: uints(0x8086),  # VENDOR_ID
        0x102B: text(gpu.name),  # NAME
        0x102C: text(_VENDOR),  # VENDOR
        0x102D: text(gpu.driver_version),  # DRIVER_VERSION
        0x102E: text("FULL_PROFILE"),  # PROFILE
        0x102F: text("OpenCL 3.0 xesim"),  # VERSION
        0x1030: text(" ".join(gpu.extensions)),  # EXTENSIONS
        0x1031: words(platform),  # PLATFORM
        0x103D: text("OpenCL C 1.2 "),  # OPENCL_C_VERSION
        0x1047: uints(1),  # REFERENCE_COUNT
        0x105B: text(" ".join(f"SPIR-V_{major}.{minor}" for major, minor in _SPIRV_VERSIONS[::-1])),  # IL_VERSION
        0x105E: uints(_version(3)),  # NUMERIC_VERSION
        0x1060: _versioned_extensions(gpu),  # EXTENSIONS_WITH_VERSION
        0x1061: _with_versions(("SPIR-V", _version(*each)) for each in _SPIRV_VERSIONS),  # ILS_WITH_VERSION
        0x1066: _with_versions(("OpenCL C", _version(*each)) for each in [(1, 0), (1, 1), (1, 2), (3, 0)]),
        0x106A: f"xesim {gpu.arch}".encode().ljust(16, b"\0"),  # UUID_KHR
        0x106B: b"xesim".ljust(16, b"\0"),  # DRIVER_UUID_KHR
        0x106C: uints(0),  # LUID_VALID_KHR
        0x106D: bytes(8),  # LUID_KHR
        0x106E: uints(0),  # NODE_MASK_KHR
        0x106F: _with_versions((name, _version(3)) for name in gpu.features),  # OPENCL_C_FEATURES
        0x1072: text("v0000-01-01-00"),  # LATEST_CONFORMANCE_VERSION_PASSED: none
        0x410F: uints(0, 0, 0, 0),  # PCI_BUS_INFO_KHR
        0x4250: uints(gpu.product.ip_version.encode()),  # IP_VERSION_INTEL
        0x4251: uints(gpu.product.pci_id),  # ID_INTEL
    }


def _sizes(gpu: Gpu) -> dict[int, bytes]:
    arch, product = gpu.arch, gpu.product
    return {
        0x1002: uints(arch.cores * product.engines_of_a_core),  # MAX_COMPUTE_UNITS
        0x1003: uints(3),  # MAX_WORK_ITEM_DIMENSIONS
        0x1004: words(MAX_WORK_ITEMS),  # MAX_WORK_GROUP_SIZE
        0x1005: words(*[MAX_WORK_ITEMS] * 3),  # MAX_WORK_ITEM_SIZES
        0x100C: uints(product.megahertz),  # MAX_CLOCK_FREQUENCY
        0x100D: uints(64),  # ADDRESS_BITS
        0x1010: words(product.max_allocation_bytes),  # MAX_MEM_ALLOC_SIZE
        0x1017: words(MAX_ARGUMENT_BYTES),  # MAX_PARAMETER_SIZE
        0x1019: uints(8 * BASE_ALIGNMENT_BYTES),  # MEM_BASE_ADDR_ALIGN
        0x101A: uints(BASE_ALIGNMENT_BYTES),  # MIN_DATA_TYPE_ALIGN_SIZE
        0x101D: uints(product.cache_line_bytes),  # GLOBAL_MEM_CACHELINE_SIZE
        0x101E: words(product.cache_bytes),  # GLOBAL_MEM_CACHE_SIZE
        0x101F: words(product.memory_bytes),  # GLOBAL_MEM_SIZE
        0x1020: words(product.max_allocation_bytes),  # MAX_CONSTANT_BUFFER_SIZE
        0x1021: uints(8),  # MAX_CONSTANT_ARGS
        0x1023: words(arch.slm_bytes),  # LOCAL_MEM_SIZE
        0x1025: words(1),  # PROFILING_TIMER_RESOLUTION
        0x1049: words(4 << 20),  # PRINTF_BUFFER_SIZE
        0x104D: words(64 << 10),  # MAX_GLOBAL_VARIABLE_SIZE
        0x1054: words(product.max_allocation_bytes),  # GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE
        **dict.fromkeys((0x1058, 0x1059, 0x105A), uints(CACHE_LINE_BYTES)),  # PREFERRED_*_ATOMIC_ALIGNMENT
        0x105C: uints(arch.max_threads),  # MAX_NUM_SUB_GROUPS
        0x1067: words(64),  # PREFERRED_WORK_GROUP_SIZE_MULTIPLE
        0x2035: uints(arch.has_named_barriers * 32),  # MAX_NAMED_BARRIER_COUNT_KHR
        0x4108: words(*product.sub_group_sizes),  # SUB_GROUP_SIZES_INTEL
        0x4252: uints(product.slices),  # NUM_SLICES_INTEL
        0x4253: uints(arch.cores // product.slices),  # NUM_SUB_SLICES_PER_SLICE_INTEL
        0x4254: uints(product.engines_of_a_core),  # NUM_EUS_PER_SUB_SLICE_INTEL
        0x4255: uints(product.threads_of_an_engine),  # NUM_THREADS_PER_EU_INTEL
    }


def _arithmetic(gpu: Gpu) -> dict[int, bytes]:
    has_fp64 = "cl_khr_fp64" in gpu.extensions
    widths = [uints(each) for each in (16, 8, 4, 1, 1, has_fp64, 8)]  # char, short, int, long, float, double, half
    loads_and_stores, adds, extremes = 0x10001, 0x20002, 0x40004  # atomics on floats, in global memory and in SLM
    return {
        **dict(zip((*range(0x1006, 0x100C), 0x1034), widths, strict=True)),  # PREFERRED_VECTOR_WIDTH_*
        **dict(zip(range(0x1036, 0x103D), widths, strict=True)),  # NATIVE_VECTOR_WIDTH_*
        0x101B: words(_FLOATS | _CORRECTLY_ROUNDED),  # SINGLE_FP_CONFIG
        0x1026: uints(True),  # ENDIAN_LITTLE
        0x1032: words(_FLOATS * has_fp64),  # DOUBLE_FP_CONFIG
        0x1033: words(_FLOATS),  # HALF_FP_CONFIG
        0x1073: words(0b11),  # INTEGER_DOT_PRODUCT_CAPABILITIES_KHR
        **dict.fromkeys((0x1074, 0x1075), uints(*[True] * 6)),  # INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_*
        0x4231: words(loads_and_stores | adds | extremes),  # SINGLE_FP_ATOMIC_CAPABILITIES_EXT
        0x4232: words((loads_and_stores | adds | extremes) * has_fp64),  # DOUBLE_FP_ATOMIC_CAPABILITIES_EXT
        0x4233: words(
            loads_and_stores | extremes | adds * gpu.arch.has_more_float_atomics
        ),  # HALF_FP_ATOMIC_CAPABILITIES_EXT
        0x4256: words(0b11),  # FEATURE_CAPABILITIES_INTEL: dp4a and DPAS
    }


def _abilities(gpu: Gpu) -> dict[int, bytes]:
    return {
        0x101C: uints(2),  # GLOBAL_MEM_CACHE_TYPE: for reads and writes
        0x1022: uints(1),  # LOCAL_MEM_TYPE: memory of its own
        **dict.fromkeys((0x1027, 0x1028, 0x103E), uints(True)),  # AVAILABLE, and the compiler and the linker are
        0x1029: words(1),  # EXECUTION_CAPABILITIES: kernels
        0x102A: words(0b11),  # QUEUE_ON_HOST_PROPERTIES: out of order, and profiling
        0x1048: uints(True),  # PREFERRED_INTEROP_USER_SYNC
        0x1053: words(1),  # SVM_CAPABILITIES: coarse-grained buffers
        0x105D: uints("cl_khr_subgroups" in gpu.extensions),  # SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        0x1063: words(0b1110111),  # ATOMIC_MEMORY_CAPABILITIES: every order, and every scope but the work-item
        0x1064: words(0b1111111),  # ATOMIC_FENCE_CAPABILITIES
        0x1065: uints(False),  # NON_UNIFORM_WORK_GROUP_SUPPORT
        0x1068: uints(True),  # WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        0x1069: uints(True),  # GENERIC_ADDRESS_SPACE_SUPPORT
        0x4190: words(0b01),  # HOST_MEM_CAPABILITIES_INTEL: access, but no atomics
        **dict.fromkeys((0x4191, 0x4192), words(0b11)),  # DEVICE_ and SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
    }


_ABSENT = {
    **dict.fromkeys((0x100E, 0x100F, 0x1016, 0x1018, 0x104A, 0x104B, 0x104C), uints(0)),  # images and samplers
    **dict.fromkeys((*range(0x1011, 0x1016), 0x1040, 0x1041), words(0)),
    **dict.fromkeys((0x1024, 0x1035), uints(0)),  # error correction, and memory that is also the host's
    0x103F: text(""),
    0x1062: b"",  # built-in kernels
    0x1043: uints(0),
    **dict.fromkeys((0x1042, 0x1044, 0x1045, 0x1046), words(0)),  # sub-devices
    0x104E: words(0),
    0x1070: words(0),
    **dict.fromkeys(range(0x104F, 0x1053), uints(0)),  # queues on the device
    **dict.fromkeys((0x1055, 0x1056, 0x1057, 0x1071), uints(0)),  # pipes
    **dict.fromkeys((0x4193, 0x4194), words(0)),  # memory shared between devices, and the system's own
}
