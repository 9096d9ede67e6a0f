"""Compiles op bodies for this CPU, and keeps them for the life of the process."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import llvmlite.binding as llvm
from llvmlite import ir

from xesim.engine.bodies.body import Body, Code
from xesim.engine.bodies.dialect import CpuDialect
from xesim.engine.forking import compiler_lock
from xesim.engine.host import Host
from xesim.ir.emitter import I64, Llvm

_SIGNATURE = ir.FunctionType(ir.VoidType(), [I64] * 5)
_addresses: dict[Body, int] = {}


def addresses_of(bodies: Iterable[Body]) -> dict[Body, int]:
    """A table that has the address of each of these bodies."""
    if missing := [body for body in bodies if body not in _addresses]:
        with compiler_lock:
            _compile(set(missing) - _addresses.keys())
    return _addresses


@functools.cache
def _target() -> tuple[Llvm, CpuDialect]:
    host = Host.find()
    native_half = "+f16c" in host.features or host.triple.startswith(("aarch64", "arm64"))
    dialect = CpuDialect(native_half=native_half, register_file_bytes=2048 if "+avx512f" in host.features else 512)
    return host.new_jit(), dialect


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
