"""What Python objects are made of, for walking all that a kernel can reach."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import dis
import enum
import functools
import sys
import types
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from xesim.lang.frames import is_internal
from xesim.lang.markers import Composite, Guarded

Fields = dict[Hashable, Any]

CONTENTS = "<contents>"
"""The one field of a variable."""

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})

_PLAIN_NAMESPACES = (
    *(Composite, Guarded, types.SimpleNamespace, argparse.Namespace),
    *(collections.UserDict, collections.UserList, collections.ChainMap),
)


class Global:
    """One global variable, as a thing like a closure's cell."""

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace, self.name = namespace, name


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether a module is one that nobody edits between launches."""
    if module is None or is_internal(module) or module.partition(".")[0] in sys.stdlib_module_names - {"__main__"}:
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return "-packages" in file and module != "__main__" and not module.startswith("xesim.")


@functools.lru_cache(maxsize=1024)
def slots_of(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items() if item[0] != "__dict__")
    return tuple(name for name, member in members if isinstance(member, types.MemberDescriptorType))


@functools.lru_cache(maxsize=1024)
def _has_attributes(kind: type) -> bool:
    """Whether an instance is its attributes. Those of the standard library and of numpy keep state elsewhere."""
    if issubclass(kind, _PLAIN_NAMESPACES) or dataclasses.is_dataclass(kind):
        return True
    if kind.__module__ == "builtins":  # also of a class that was defined by `exec`
        return vars(kind).get("__module__") == "builtins"
    package = kind.__module__.partition(".")[0]
    foreign = package in sys.stdlib_module_names - {"__main__"} or package in ("numpy", "torch")
    return not (foreign or is_internal(kind.__module__) or issubclass(kind, enum.Enum | type | types.ModuleType))


def fields_of(item: Any) -> Fields | None:
    """The parts of a variable, container or instance that can be assigned to, or None if it is no such thing."""
    if type(item) is types.FunctionType:
        return None
    if isinstance(item, types.CellType):
        try:
            return {CONTENTS: item.cell_contents}
        except ValueError:
            return {}
    if isinstance(item, Global):
        return {CONTENTS: item.namespace[item.name]} if item.name in item.namespace else {}
    if isinstance(item, list | tuple | collections.deque):
        return dict(enumerate(item))
    if isinstance(item, dict):
        return dict(item)
    if isinstance(item, type):
        if is_library(item.__module__):
            return None
        return {name: part for name, part in vars(item).items() if not name.startswith("__") or callable(part)}
    kind: type = type(item)
    if not _has_attributes(kind):
        return None
    fields: Fields = dict(vars(item)) if kind.__dictoffset__ else {}
    for name in slots_of(kind):
        try:
            fields[name] = object.__getattribute__(item, name)
        except AttributeError:
            continue
    return fields


def set_fields(item: Any, fields: Fields) -> None:
    """Makes these the only fields of a mutable thing."""
    now = fields_of(item) or {}
    if same_fields(now, fields):
        return
    if isinstance(item, list | collections.deque | dict):
        item.clear()
        if isinstance(item, dict):
            item.update(fields)
        else:
            item.extend(fields.values())
    elif isinstance(item, Global):
        item.namespace.pop(item.name, None)
        if fields:
            item.namespace[item.name] = fields[CONTENTS]
    else:
        # Past any __setattr__, which a frozen class would refuse and another might answer with side effects.
        base: Any = type if isinstance(item, type) else object
        for name in now.keys() - fields.keys():
            base.__delattr__(item, "cell_contents" if name == CONTENTS else name)
        for name, part in fields.items():
            if name not in now or now[name] is not part:
                base.__setattr__(item, "cell_contents" if name == CONTENTS else name, part)


def same_fields(a: Fields, b: Fields) -> bool:
    return len(a) == len(b) and all(name in b and b[name] is part for name, part in a.items())


def rebuilt(model: Any, fields: Fields) -> Any:
    """A new object of `model`'s type with these fields."""
    kind: Any = type(model)
    if isinstance(model, tuple):
        return tuple.__new__(kind, fields.values())
    item = model.copy() if isinstance(model, list | collections.deque | dict) else kind.__new__(kind)
    set_fields(item, fields)
    return item


def hidden_state(item: Any) -> Hashable:
    """Something that changes when a mutable thing without fields does, as far as can be told."""
    if isinstance(item, np.ndarray):
        return item.dtype, item.shape, hash(item.tobytes())
    if isinstance(item, set | bytearray):
        return frozenset(item) if isinstance(item, set) else bytes(item)
    if isinstance(item, types.GeneratorType):
        frame = item.gi_frame
        return frame and (frame.f_lasti, repr(frame.f_locals))
    if isinstance(item, Iterator) and type(item).__module__ in ("builtins", "itertools"):
        return repr(item.__reduce__()[1:]) if type(item).__module__ == "builtins" else repr(item)
    return None


class _Names(NamedTuple):
    """What a function's code names, with all the code that is nested in it."""

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    attributes: tuple[str, ...]


_NAMING_OPS = (("_GLOBAL", "LOAD_NAME"), ("IMPORT_NAME",), ("_ATTR", "LOAD_METHOD", "IMPORT_FROM"))


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> _Names:
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    instructions = list(dis.get_instructions(code))
    own = ([each.argval for each in instructions if each.opname.endswith(endings)] for endings in _NAMING_OPS)
    return _Names(*(tuple(sorted(set().union(*lists))) for lists in zip(own, *inner, strict=True)))


def attached_to(function: types.FunctionType) -> list[Any]:
    """Its closure's cells, its defaults and its attributes."""
    own = None if is_library(function.__module__) else vars(function)
    return [*(function.__closure__ or ()), *filter(None, (function.__defaults__, function.__kwdefaults__, own))]


def globals_of(function: types.FunctionType) -> list[tuple[dict[str, Any], str]]:
    """The (namespace, name) of its globals, and of the attributes that it may take from the user's modules."""
    namespace = function.__globals__
    if is_library(namespace.get("__name__", "__main__")):
        return []
    names = _names_in(function.__code__)
    found = [(namespace, name) for name in names.globals] + [(sys.modules, name) for name in names.imports]
    pending, seen = [each.get(name) for each, name in found], set()
    for module in pending:
        if isinstance(module, types.ModuleType) and not is_library(module.__name__) and module not in seen:
            seen.add(module)
            found += [(vars(module), name) for name in names.attributes]
            pending += map(vars(module).get, names.attributes)
    return found


_LEAD_NOWHERE = frozenset({Global, types.CellType, tuple, list, dict})


class Links:
    """Finds what a function or an instance leads to besides its fields. It gives one `Global` for each variable."""

    def __init__(self) -> None:
        self._globals: dict[tuple[int, str], Global] = {}
        self._named: dict[types.FunctionType, list[Global]] = {}

    def of(self, item: Any) -> list[Any]:
        if type(item) in _LEAD_NOWHERE:
            return []
        if isinstance(item, types.FunctionType):
            return attached_to(item) + self._named_by(item)
        if isinstance(item, types.MethodType):
            return [item.__self__, item.__func__]
        if isinstance(item, functools.partial):
            return [item.func, item.args, item.keywords]
        if isinstance(item, property):
            return [item.fget, item.fset]
        if isinstance(item, functools.cached_property):
            return [item.func]
        if isinstance(item, type):
            return [base for base in item.__bases__ if not is_library(base.__module__)]
        if isinstance(item, staticmethod | classmethod) or (callable(item) and hasattr(item, "__wrapped__")):
            return [item.__wrapped__]
        return [] if is_library(type(item).__module__) else [type(item)]

    def _named_by(self, function: types.FunctionType) -> list[Global]:
        """They are kept, unless it imports a module, which may not be there until it has run."""
        if (named := self._named.get(function)) is None:
            variables = globals_of(function)
            named = [self._global(*each) for each in variables if each[0] is not sys.modules]
            if len(named) == len(variables):
                self._named[function] = named
        return named

    def _global(self, namespace: dict[str, Any], name: str) -> Global:
        key = id(namespace), name
        if key not in self._globals:
            self._globals[key] = Global(namespace, name)
        return self._globals[key]


def clone(item: Any, copies: dict[int, Any]) -> Any:
    """A copy of the containers and instances in `item`, so that a kernel can change them and leave the user's."""
    if id(item) not in copies:
        copies[id(item)] = item  # what leads back to itself keeps the original
        if not isinstance(item, type | Composite) and (fields := fields_of(item)):
            copies[id(item)] = rebuilt(item, {name: clone(part, copies) for name, part in fields.items()})
    return copies[id(item)]
