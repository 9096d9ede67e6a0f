"""Tells whether anything that a kernel can see has changed since it was traced."""

from __future__ import annotations

import enum
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from xesim.hardware.dtypes import DType
from xesim.lang.kernel import Function
from xesim.lang.markers import Static
from xesim.lang.numeric import Scalar
from xesim.lang.tracing.objects import ATOMS, Links, attached_to, fields_of, globals_of, hidden_state, is_library
from xesim.lang.vector import Vector

_UNBOUND = object()
_BY_VALUE = (Static, DType, enum.Enum)
_REPLACED_WHOLE = (types.FunctionType, type, tuple, Static, DType, Function)


class _Same:
    """Equal only for the same object, which it keeps alive so that the id is not used again."""

    __slots__ = ("item",)

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.item is self.item


def fingerprint(*roots: object) -> Hashable:
    """A value that is equal for two calls only if the code and data that the roots lead to are."""
    links, tokens = Links(), list[object]()
    seen: dict[int, tuple[int, object]] = {}
    pending: list[Any] = list(roots)
    while pending:
        item = pending.pop()
        kind = type(item)
        if kind in ATOMS:
            tokens.append((kind, repr(item) if kind is float else item))  # 0.0 is not -0.0, and NaN is NaN
        elif id(item) in seen:
            tokens.append(seen[id(item)][0])
        elif kind is types.FunctionType:  # most of what is walked, on every launch
            seen[id(item)] = len(seen), item
            linked = attached_to(item) + [namespace.get(name, _UNBOUND) for namespace, name in globals_of(item)]
            tokens += _Same(item.__code__), len(linked)
            pending += linked
        elif isinstance(item, _BY_VALUE):
            tokens.append((kind, item))
        else:
            seen[id(item)] = len(seen), item
            fields, linked = fields_of(item), links.of(item)
            tokens.append((_describe(item, fields), len(linked)))
            pending += linked
            pending += (fields or {}).values()
    return tuple(tokens)


def _describe(item: Any, fields: dict[Hashable, Any] | None) -> object:
    if fields is not None:
        return _Same(item) if isinstance(item, type) else type(item), tuple(fields)
    if isinstance(item, Scalar | Vector):
        value = item._storage if isinstance(item, Vector) else item._read()
        return _Same(item), hidden_state(value.data)
    if isinstance(item, np.generic):
        return item.dtype, item.tobytes()
    if isinstance(item, np.ndarray | set | bytearray | frozenset):
        return type(item), item if isinstance(item, frozenset) else hidden_state(item)
    if isinstance(item, types.MethodType):
        return types.MethodType
    if isinstance(item, types.ModuleType) and not is_library(item.__name__):
        # Where a function names the module as a global, the attributes that it names are followed as well.
        shallow = (part for part in vars(item).values() if type(part) in ATOMS or isinstance(part, _REPLACED_WHOLE))
        return _Same(item), tuple(map(_Same, shallow))
    return _Same(item), hidden_state(item)
