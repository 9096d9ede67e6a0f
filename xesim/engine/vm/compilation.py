"""Compiles the machine's functions, each once, or loads them from numba's cache.

Left to itself, numba compiles a function again inside each of its callers, at every depth. So the larger functions
are C functions of their own, which find each other by symbol.
"""

from __future__ import annotations

import functools
import hashlib
import pathlib
import types as python_types
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"_nrt": False, "error_model": "numpy"}

_functions: dict[str, Any] = {}
_externals: dict[str, Any] = {}
_loaded: dict[str, Any] = {}


@functools.cache
def _numba_type(annotation: Any) -> Any:
    if annotation is type(None):
        return types.void
    return types.int64 if annotation in (int, bool) else numba.from_dtype(annotation.numpy_dtype())


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(_numba_type, typing.get_type_hints(function).values())
    return result(*arguments)


def _register(function: Callable[..., Any]) -> None:
    assert function.__name__ not in _functions, f"two compiled functions are named {function.__name__}"
    _functions[function.__name__] = function


def compiled(function: Function) -> Function:
    """A function that only compiled code calls. Its annotations are its signature."""
    _register(function)
    _externals[function.__name__] = types.ExternalFunction(f"xesim_{function.__name__}", _signature(function))
    return cast(Function, _externals[function.__name__])


def inlined(function: Function) -> Function:
    """A small function that becomes part of its callers."""
    _register(function)
    jit = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)
    return cast(Function, jit(function))


def _keyed_on_sources(function: Any, digest: str) -> Any:
    """numba's cache watches only a function's own file, but it names its entries after the function."""
    copy = python_types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy


def _load_callees(function: Any, digest: str) -> None:
    for name in function.__code__.co_names:
        if name in _functions and name not in _loaded:
            _load_callees(_functions[name], digest)
            _loaded[name] = None
            if name in _externals:
                jit = numba.cfunc(_externals[name].sig, cache=True, **OPTIONS)
                _loaded[name] = jit(_keyed_on_sources(_functions[name], digest))
                llvm.add_symbol(_externals[name].symbol, _loaded[name].address)


def load(entry: Function) -> Function:
    """Compiles a function for Python to call, without the interpreter's lock, and all that it calls."""
    package = pathlib.Path(__file__).parents[2]
    files = sorted(file for folder in ("engine/vm", "hardware") for file in (package / folder).glob("*.py"))
    sources = b"".join(file.read_bytes() for file in files)
    digest = hashlib.sha256(sources + numba.__version__.encode()).hexdigest()[:12]  # two numbas keep a cache each
    _load_callees(entry, digest)
    jit = numba.njit(_signature(entry), cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    return cast(Function, jit(_keyed_on_sources(entry, digest)))
