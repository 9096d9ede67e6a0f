"""Compiles the machine's functions, each once, or loads them from the cache.

Left to itself, numba compiles a function again inside each of its callers, at every depth. So the larger functions
are compiled apart, and find each other by symbol.
"""

from __future__ import annotations

import ctypes
import functools
import marshal
import pathlib
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import llvmlite
import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from xesim.engine import cache
from xesim.engine.host import Host
from xesim.engine.vm.primitives import intrinsic_for
from xesim.ir.emitter import I64, Llvm

Function = TypeVar("Function", bound=Callable[..., Any])

_Piece = tuple[str, str, bytes]
"""A compiled function: the symbol that its callers know, the one that numba gave it, and its object file."""

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
_UNWRAPPED = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_PACKAGE = pathlib.Path(__file__).parents[2]
_FILES = sorted(file for folder in ("engine/vm", "hardware") for file in (_PACKAGE / folder).glob("*.py"))
_SOURCES = b"".join(file.read_bytes() for file in _FILES)
"""Read on import. After an upgrade, a process that is still running would file the old code under the new sources."""

_functions: dict[str, Any] = {}
_inlined: dict[str, Any] = {}
_cases: dict[str, list[str]] = {}
"""The functions that each `dispatching` one chooses among."""


@functools.cache
def _numba_type(annotation: Any) -> Any:
    if annotation is type(None):
        return types.void
    return types.int64 if annotation in (int, bool) else numba.from_dtype(annotation.numpy_dtype())


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(_numba_type, typing.get_type_hints(function).values())
    return result(*arguments)


def _symbol(function: Callable[..., Any]) -> str:
    return f"xesim_{function.__name__}"


def _register(function: Callable[..., Any]) -> None:
    assert function.__name__ not in _functions, f"two compiled functions are named {function.__name__}"
    _functions[function.__name__] = function


def compiled(function: Function) -> Function:
    """A function that only compiled code calls. Its annotations are its signature."""
    _register(function)

    def call(context: Any, builder: Llvm, signature: Any, arguments: list[Llvm]) -> Llvm:
        """In numba's own convention, since its wrapper for C's would be a second call. Nothing here raises."""
        kinds = signature.return_type, signature.args
        callee = cgutils.get_or_insert_function(
            builder.module, context.call_conv.get_function_type(*kinds), _symbol(function)
        )
        return context.call_conv.call_function(builder, callee, *kinds, arguments)[1]

    return cast(Function, intrinsic_for(_signature(function), call))


def inlined(function: Function) -> Function:
    """A small function that becomes part of its callers."""
    _register(function)
    _inlined[function.__name__] = numba.njit(forceinline=True, **_UNWRAPPED)(function)
    return cast(Function, _inlined[function.__name__])


def dispatching(table: dict[int, Any]) -> Callable[[Function], Function]:
    """Makes a function that hands its other arguments to the `inlined` function that its first one picks.

    It becomes a jump table in its caller, with no call. The function that is decorated gives only its signature.
    """

    def build(context: Any, builder: Llvm, signature: Any, arguments: list[Llvm]) -> Llvm:
        result, done = cgutils.alloca_once_value(builder, I64(0)), builder.append_basic_block()
        switch = builder.switch(arguments[0], done)
        for code, case in table.items():
            switch.add_case(I64(code), block := builder.append_basic_block())
            builder.position_at_end(block)
            kind = context.typing_context.resolve_value_type(case)
            call = context.typing_context.resolve_function_type(kind, signature.args[1:], {})
            value = context.get_function(kind, call)(builder, arguments[1:])
            builder.store(context.cast(builder, value, call.return_type, types.int64), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    def decorate(function: Function) -> Function:
        _register(function)
        _cases[function.__name__] = [case.__name__ for case in table.values()]
        return cast(Function, intrinsic_for(_signature(function), build))

    return decorate


def load(entry: Function) -> Function:
    """Gives a function of integers for Python to call. It runs without the interpreter's lock."""
    key, _ = _cache_key(entry), cpu_target.target_context  # which tells LLVM where numba's own helpers are
    if (cached := cache.read(key)) is not None:
        for piece in marshal.loads(cached):
            _link(*piece)
    else:
        print("xesim: compiling the engine. This happens once, and takes some seconds.", file=sys.stderr)
        pieces = []
        for function in _callees(entry, set()):
            if function.__name__ in _inlined:
                _compile_once(function)
            else:
                pieces.append(_compile(function))
        native = numba.cfunc(_signature(entry), **OPTIONS)(entry)
        pieces.append(_linked(entry, native.native_name, native._library))
        try:
            cache.write(key, marshal.dumps(pieces))
        except OSError as error:
            advice = "set NUMBA_CACHE_DIR to a folder that can be written"
            print(f"xesim: the engine could not be kept for the next start ({error}); {advice}.", file=sys.stderr)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * entry.__code__.co_argcount)
    return cast(Function, prototype(llvm.address_of_symbol(_symbol(entry))))


def _cache_key(entry: Callable[..., Any]) -> bytes:
    """All that the machine code depends on."""
    tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, int(numba.config.OPT)
    return repr((_symbol(entry), tools, Host.find())).encode() + _SOURCES


def _callees(function: Callable[..., Any], seen: set[str]) -> Iterator[Callable[..., Any]]:
    """The functions that it reaches, each after those that it calls."""
    for name in _cases.get(function.__name__, function.__code__.co_names):
        if name in _functions and name not in seen:
            seen.add(name)
            yield from _callees(_functions[name], seen)
            if name not in _cases:
                yield _functions[name]


def _compile_once(function: Callable[..., Any]) -> None:
    """Otherwise numba compiles an inlined function again for each constant that it is given."""
    _inlined[function.__name__].compile(_signature(function))
    _inlined[function.__name__].disable_compile()


def _compile(function: Callable[..., Any]) -> _Piece:
    (native,) = numba.njit(_signature(function), **_UNWRAPPED)(function).overloads.values()
    return _linked(function, native.fndesc.llvm_func_name, native.library)


def _linked(function: Callable[..., Any], native_name: str, library: Any) -> _Piece:
    """It is linked at once, since its callers cannot be compiled without its address."""
    *_, (object_file, _) = library.serialize_using_object_code()
    piece = _symbol(function), native_name, object_file
    _link(*piece)
    return piece


@functools.cache
def _jit() -> Llvm:
    return Host.find().new_jit()


def _link(symbol: str, native_name: str, object_file: bytes) -> None:
    _jit().add_object_file(llvm.ObjectFileRef.from_data(object_file))
    _jit().finalize_object()
    llvm.add_symbol(symbol, _jit().get_function_address(native_name))
