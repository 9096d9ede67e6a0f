"""Tells whether anything that a kernel can see has changed since it was traced."""

from __future__ import annotations

import enum
import types
from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from xesim.hardware.dtypes import DType
from xesim.lang.kernel import Function
from xesim.lang.markers import Static
from xesim.lang.numeric import Scalar
from xesim.lang.tracing.objects import ATOMS, Links, attached_to, fields_of, globals_of, hidden_state, is_library
from xesim.lang.tracing.witness import Witness
from xesim.lang.vector import Vector

_UNBOUND = object()
_WALKS_KEPT = 64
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


class _Walk:
    """All the code and data that one function or class leads to."""

    def __init__(self, root: object) -> None:
        self._root, self._witness = root, Witness()
        self._volatile: list[tuple[object, object]] = []
        """Things such as arrays, whose contents are not references, each with its description."""
        self._links, self._seen = Links(), dict[int, tuple[int, object]]()
        tokens, pending = list[object](), [root]
        while pending:
            item = pending.pop()
            token, parts = self._visit(item)
            tokens += token, len(parts)
            pending += parts
        self._witness.close()
        self.digest = _Digest(tuple(tokens))

    def _visit(self, item: Any) -> tuple[object, list[Any]]:
        if (token := _by_value(item)) is not None:
            return token, []
        if id(item) in self._seen:
            return self._seen[id(item)][0], []
        self._seen[id(item)] = len(self._seen), item
        fields = fields_of(item)
        self._witness.watch(item, has_fields=fields is not None)
        if isinstance(item, types.FunctionType):
            variables = globals_of(item)
            self._witness.watch_variables(variables)
            return _Same(item.__code__), attached_to(item) + [each.get(name, _UNBOUND) for each, name in variables]
        token = _describe(item, fields)
        if fields is None and _is_volatile(item):
            self._volatile.append((item, token))
        return token, [*self._links.of(item), *(fields or {}).values()]

    def is_current(self) -> bool:
        return self._witness.is_unchanged() and all(_describe(item, None) == then for item, then in self._volatile)


@attrs.frozen(cache_hash=True)
class _Digest:
    tokens: tuple[object, ...]


class Fingerprinter:
    """Remembers its walks, since from one launch to the next they seldom differ."""

    def __init__(self) -> None:
        self._walks: dict[tuple[int, ...], _Walk] = {}

    def of(self, *items: object) -> object:
        """A hashable value that is equal for two calls only if the code and data that the items lead to are."""
        lasting: list[object] = []
        tokens = tuple([_by_value(item) or self._of_object(item, lasting) for item in items])
        return tokens, self._of_code(*lasting)  # one walk for all, since they lead to the same helpers

    def _of_code(self, *code: object) -> object:
        walk = self._walks.get(key := tuple(map(id, code)))
        if walk is None or not walk.is_current():
            if len(self._walks) >= _WALKS_KEPT:
                self._walks.clear()
            walk = self._walks[key] = _Walk(code)
        return walk.digest

    def _of_object(self, item: object, lasting: list[object]) -> object:
        """Kernels and classes go to `lasting`. A function or a record is often made anew for each launch."""
        if isinstance(item, type | Function):
            lasting.append(item)
            return None
        if isinstance(item, types.FunctionType):
            return self._of_code(item)
        fields = fields_of(item)
        parts = tuple(map(_by_value, (fields or {}).values()))
        if fields is None or None in parts:
            return _Walk(item).digest
        lasting.append(type(item))
        return tuple(fields), parts


def _is_volatile(item: object) -> bool:
    if isinstance(item, types.ModuleType):
        return not is_library(item.__name__)
    return isinstance(item, Scalar | Vector) or hidden_state(item) is not None


def _by_value(item: object) -> object | None:
    kind = type(item)
    if kind in ATOMS:
        return kind, repr(item) if kind is float else item  # 0.0 is not -0.0, and NaN is NaN
    return (kind, item) if isinstance(item, _BY_VALUE) else None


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
