"""Splits a launch's arguments into what the program depends on and what it is given at run time."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import inspect
import math
import numbers
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, cast

import attrs
import numpy as np

from xesim.engine.memory import HostMemory
from xesim.hardware.dtypes import ALL, Array, DType, as_dtype, fp32, int32, int64, tf32
from xesim.ir.values import Buffer, integer_constant
from xesim.lang import usm
from xesim.lang.arrays import asarray, element_strides, is_array
from xesim.lang.kernel import Kernel
from xesim.lang.markers import Composite, Guarded, Static
from xesim.lang.numeric import Scalar
from xesim.lang.pointer import Geometry, Pointer
from xesim.lang.tracing.objects import clone, fields_of, rebuilt
from xesim.lang.typing_rules import type_of_number
from xesim.runtime import hints


class Supplier(Protocol):
    """Gives a thread its run-time values: symbols while tracing, and the values themselves under `debug=True`."""

    def scalar(self, name: str) -> Scalar: ...
    def buffer(self, index: int) -> Buffer: ...


Maker = Callable[[Supplier], Any]

_FITS_ANY_FLOAT = 65504


@attrs.frozen
class ArrayArgument:
    name: str
    dtype: DType
    memory: HostMemory


class Arguments:
    """The arguments of one launch, all checked."""

    def __init__(self, kernel: Kernel[Any], given: Sequence[Any]) -> None:
        self.arrays: list[ArrayArgument] = []
        self.scalars: dict[str, tuple[DType, Array]] = {}
        self.form: list[Hashable] = []
        """With `known`, all that the program depends on."""
        self.known: list[Any] = []
        self._makers = [self._split(name, value, annotation) for name, value, annotation in _bind(kernel, given)]

    def make(self, supplier: Supplier) -> list[Any]:
        """The kernel's arguments after its first."""
        return [make(supplier) for make in self._makers]

    def add_scalar(self, name: str, number: Any, dtype: DType) -> Maker:
        element = _integer_element(number, dtype) if type(number) is int else None
        self.scalars[name] = dtype, _element(name, number, dtype) if element is None else element
        self.form.append((name, dtype))
        return lambda supplier: supplier.scalar(name)

    def _split(self, name: str, value: Any, annotation: Any) -> Maker:
        if value is None or hints.is_const(annotation):
            return self._known(name, value)
        dtype = hints.scalar_type(annotation)
        if annotation is Pointer or (dtype is None and (isinstance(value, Pointer) or is_array(value))):
            return self._pointer(name, value) if isinstance(value, Pointer) else self._array(name, value)
        if dtype is None and isinstance(value, enum.Enum | Static | DType | Guarded):
            return self._known(name, value)
        if annotation is bool and isinstance(value, int | np.integer):
            return self._known(name, bool(value))
        if dtype is None and isinstance(value, bool | np.bool_ | str):
            return self._known(name, value.item() if isinstance(value, np.generic) else value)
        if dtype is not None or isinstance(value, numbers.Number | np.generic | Scalar):
            return self._number(name, value.numpy() if isinstance(value, Scalar) else value, dtype)
        if isinstance(value, list):
            raise TypeError(
                f"argument {name} is a list; pass a numpy array for memory, or a tuple for several values, "
                "or annotate it as xe.Const[list]"
            )
        is_record = not isinstance(value, type) and (dataclasses.is_dataclass(value) or attrs.has(type(value)))
        if isinstance(value, tuple) or is_record:
            return self._record(name, value, annotation)
        return self._known(name, value)

    def _known(self, name: str, value: Any) -> Maker:
        self.form.append(name)
        self.known.append(value)
        return lambda _: clone(value, {})

    def _number(self, name: str, value: Any, annotated: DType | None) -> Maker:
        own = _type_of_number(value)
        if own is None:
            wanted = f"of type {annotated}" if annotated else "an int or a float"
            raise TypeError(f"argument {name} must be {wanted}, not {type(value).__name__}")
        if annotated is not None and own.is_float and not annotated.is_float:
            raise TypeError(f"argument {name} is annotated as an integer, and was given {value!r}")
        return self.add_scalar(name, value, annotated or own)

    def _array(self, name: str, value: Any) -> Maker:
        array, index = usm.writable(asarray(value, f"argument {name}", fetch=False)), len(self.arrays)
        self.arrays.append(ArrayArgument(name, as_dtype(array.dtype), HostMemory(array)))
        unit_axis, dtype = Geometry.find_unit_axis(array), Geometry.index_type(array)
        self.form.append((name, self.arrays[-1].dtype, unit_axis))
        sizes = [
            [self.add_scalar(f"{name}.{field}[{axis}]", number, dtype) for axis, number in enumerate(numbers_)]
            for field, numbers_ in (("shape", array.shape), ("strides", element_strides(array)))
        ]

        def make(supplier: Supplier) -> Pointer:
            shape, strides = (tuple(size(supplier) for size in each) for each in sizes)
            return Pointer._to(supplier.buffer(index), Geometry(shape, strides, unit_axis))

        return make

    def _pointer(self, name: str, pointer: Pointer) -> Maker:
        """One that was made in immediate mode."""
        buffer = next(iter(pointer._buffers))
        if buffer.memory is None or buffer.space == "local":
            raise TypeError(f"argument {name} points to SLM or into another launch; pass an array")
        whole = self._array(name, buffer.memory.array)
        if pointer._geometry is not None:
            return whole
        offset = self.add_scalar(f"{name}.offset", int(pointer._offset), int64)
        self.form.append(pointer.dtype)
        return lambda supplier: whole(supplier).add_bytes(offset(supplier)).cast(pointer.dtype)

    def _record(self, name: str, value: Any, annotation: Any) -> Maker:
        kind, makers = type(value), dict[Hashable, Maker]()
        self.known.append(kind)
        for key, part in (fields_of(value) or {}).items():
            if isinstance(value, Composite) and key in value.STATIC:
                makers[key] = self._known(f"{name}.{key}", part)
            elif isinstance(key, int) and not hasattr(value, "_fields"):
                makers[key] = self._split(f"{name}[{key}]", part, hints.item_annotation(annotation, key))
            else:
                field = value._fields[key] if isinstance(key, int) else str(key)
                makers[key] = self._split(f"{name}.{field}", part, hints.field_annotation(cast(Hashable, kind), field))
        self.form.append((name, len(makers)))
        return lambda supplier: rebuilt(value, {key: make(supplier) for key, make in makers.items()})


_NUMBER_TYPES: dict[type, DType] = {each.dtype.type: each for each in ALL if each is not tf32} | {
    int: int32,
    float: fp32,
}


def _type_of_number(value: object) -> DType | None:
    if type(value) in _NUMBER_TYPES:
        return _NUMBER_TYPES[type(value)]
    if isinstance(value, np.generic):
        return next((each for each in ALL if each.dtype == value.dtype and each is not tf32), None)
    return type_of_number(value).dtype if isinstance(value, int | float) else None


@functools.lru_cache(maxsize=4096)
def _integer_element(number: int, dtype: DType) -> Array | None:
    """Most scalars are the sizes of arrays, and the same in the next launch."""
    fits = dtype.is_integer and dtype.wrap(number) == number
    return integer_constant(number, dtype).data if fits else None


def _element(name: str, number: Any, dtype: DType) -> Array:
    """A number as one element of this type. A float may round, but not to infinity."""
    if dtype.is_float:
        if type(number) is float and abs(number) < _FITS_ANY_FLOAT:
            return np.array([number], dtype.dtype)
        with np.errstate(over="ignore"), contextlib.suppress(OverflowError):
            element = np.array([float(number)]).astype(dtype.dtype)
            if np.isfinite(element[0]) or not math.isfinite(number):
                return element
    elif dtype.limits[0] <= int(number) <= dtype.limits[1]:
        return np.array([int(number)], dtype.dtype)
    advice = {int32: "; annotate it as xe.int64 or xe.uint64", fp32: "; annotate it as xe.fp64"}.get(dtype, "")
    raise ValueError(f"argument {name} is {number}, which does not fit in {dtype}{advice}")


_signatures: weakref.WeakKeyDictionary[Kernel[Any], inspect.Signature] = weakref.WeakKeyDictionary()


def _signature(kernel: Kernel[Any]) -> inspect.Signature:
    if kernel not in _signatures:
        function = kernel.__wrapped__
        signature = inspect.signature(function, follow_wrapped=False)
        parameters = [
            each.replace(annotation=hints.resolve(each.annotation, function.__globals__))
            for each in signature.parameters.values()
        ]
        _signatures[kernel] = signature.replace(parameters=parameters)
    return _signatures[kernel]


def _bind(kernel: Kernel[Any], given: Sequence[Any]) -> list[tuple[str, Any, Any]]:
    """The (name, value, annotation) of each argument after the NdItem."""
    signature = _signature(kernel)
    parameters = list(signature.parameters.values())
    if len(parameters) == len(given) + 1 and parameters[-1].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return [(each.name, value, each.annotation) for each, value in zip(parameters[1:], given, strict=True)]
    try:
        bound = signature.bind(None, *given)
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise TypeError(
            f"kernel {kernel.__name__}({names}) gets an NdItem and then launch's arguments: {error}"
        ) from None
    bound.apply_defaults()
    found = []
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            found += [(f"{name}[{index}]", each, parameter.annotation) for index, each in enumerate(value)]
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            found.append((name, value, parameter.annotation))
    return found[1:]
