"""Compiles op bodies for this CPU, and keeps them for the life of the process."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, config
from numba.core.compiler_lock import global_compiler_lock

from xesim.engine.bodies.body import Body, Code
from xesim.engine.bodies.dialect import CpuDialect
from xesim.ir.emitter import I64, Llvm

_SIGNATURE = ir.FunctionType(ir.VoidType(), [I64] * 5)
_addresses: dict[Body, int] = {}


def addresses_of(bodies: Iterable[Body]) -> dict[Body, int]:
    """A table that has the address of each of these bodies."""
    if missing := [body for body in bodies if body not in _addresses]:
        with global_compiler_lock:
            _compile(set(missing) - _addresses.keys())
    return _addresses


@functools.cache
def _target() -> tuple[Llvm, CpuDialect]:
    """Follows numba's choice of CPU, so that `NUMBA_CPU_NAME=generic` holds here too."""
    codegen.initialize_llvm()
    triple = llvm.get_process_triple()
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=config.CPU_NAME or llvm.get_host_cpu_name(), features=features, opt=2, jit=True
    )
    native_half = "+f16c" in features or triple.startswith(("aarch64", "arm64"))
    dialect = CpuDialect(native_half=native_half, register_file_bytes=2048 if "+avx512f" in features else 512)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine), dialect


def _compile(bodies: set[Body]) -> None:
    engine, dialect = _target()
    module = ir.Module()
    names = {body: f"xesim_body_{number}" for number, body in enumerate(bodies, len(_addresses))}
    for body, name in names.items():
        function = ir.Function(module, _SIGNATURE, name)
        function.attributes.add("nounwind")
        builder = ir.IRBuilder(function.append_basic_block())
        body.build(Code(builder, dialect), *function.args)
        builder.ret_void()
    compiled = llvm.parse_assembly(str(module))
    compiled.verify()
    engine.add_module(compiled)
    engine.finalize_object()
    _addresses.update({body: engine.get_function_address(name) for body, name in names.items()})
