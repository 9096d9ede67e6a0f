"""Compiles a lowered program to PTX, and that to a GPU's own code. Neither step needs a GPU or a CUDA toolkit."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from xesim.device.cuda.driver import import_cuda
from xesim.device.errors import DeviceError
from xesim.device.lowering.dialect import LANES
from xesim.device.lowering.lower import ENTRY
from xesim.ir.emitter import I64, Llvm

KERNEL = "xesim_kernel"

_EXACT = {"fma": False, "ftz": False, "prec_div": True, "prec_sqrt": True}


def _nvvm() -> Any:
    return import_cuda().cudadrv.nvvm


def make_module() -> Llvm:
    module = ir.Module("xesim")
    module.triple, module.data_layout = "nvptx64-nvidia-cuda", _nvvm().NVVM().data_layout
    _nvvm().add_ir_version(module)
    return module


def compile_to_ptx(source: str, capability: tuple[int, int], threads: int) -> str:
    """A kernel that calls the entry of a module of LLVM IR, in few enough registers for this many threads."""
    nvvm, module = _nvvm(), make_module()
    kind = ir.FunctionType(ir.VoidType(), [ir.PointerType(I64, 1)])
    kernel = ir.Function(module, kind, KERNEL)
    builder = ir.IRBuilder(kernel.append_basic_block())
    builder.call(ir.Function(module, kind, ENTRY), kernel.args)
    builder.ret_void()
    nvvm.set_cuda_kernel(kernel)
    nvvm.set_launch_bounds(kernel, threads * LANES)
    ptx: bytes = nvvm.compile_ir([source, str(module)], arch="compute_{}{}".format(*capability), **_EXACT)
    return ptx.rstrip(b"\0").decode()


def assemble(ptx: str, capability: tuple[int, int]) -> tuple[bytes, str]:
    """The binary, and the assembler's report of its registers and local memory.

    The driver could assemble it too, but refuses the PTX of a compiler that is newer than itself.
    """
    from cuda.bindings import nvjitlink

    options, text = ["-arch=sm_{}{}".format(*capability), "-Xptxas=-v", "-no-cache"], ptx.encode() + b"\0"
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), KERNEL)
        nvjitlink.complete(linker)
        return _output(nvjitlink, linker, "linked_cubin"), _output(nvjitlink, linker, "info_log").decode()
    except nvjitlink.nvJitLinkError as error:
        reason = _output(nvjitlink, linker, "error_log").decode().strip("\0\n")
        raise DeviceError(f"NVIDIA's assembler refused the kernel: {reason}") from error
    finally:
        nvjitlink.destroy(linker)


def _output(nvjitlink: Any, linker: int, name: str) -> bytes:
    room = bytearray(getattr(nvjitlink, f"get_{name}_size")(linker))
    if room:
        getattr(nvjitlink, f"get_{name}")(linker, room)
    return bytes(room)
