"""What an annotation says about an argument."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from xesim.hardware.dtypes import ALL, DType, as_dtype
from xesim.lang.kernel import KNOWN
from xesim.lang.pointer import Pointer

_BY_NAME = {"Const": typing.Annotated[Any, KNOWN], "Pointer": Pointer} | {dtype.name: dtype for dtype in ALL}


def resolve(annotation: Any, namespace: Mapping[str, Any]) -> Any:
    """The object for an annotation that `from __future__ import annotations` left as text, less any `| None`."""
    if isinstance(annotation, typing.ForwardRef):  # as a named tuple keeps text
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        text = annotation.removesuffix(" | None")
        try:
            annotation = eval(text, dict(namespace))
        except Exception:  # it names something local, or imported only for type checking
            return _BY_NAME.get(text.partition("[")[0].rpartition(".")[2])
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        options = [each for each in typing.get_args(annotation) if each is not type(None)]
        return options[0] if len(options) == 1 else None
    return annotation


@functools.lru_cache(maxsize=1024)
def field_annotation(kind: type, name: str) -> Any:
    """That of one field of a dataclass, an attrs class or a named tuple."""
    for owner in kind.__mro__:
        if name in (annotations := inspect.get_annotations(owner)):
            return resolve(annotations[name], vars(sys.modules.get(owner.__module__, sys)))
    return None


def item_annotation(annotation: Any, index: int) -> Any:
    """That of one item of a tuple."""
    items = typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()
    index = 0 if items[1:] == (...,) else index
    return resolve(items[index], {}) if index < len(items) else None


def is_const(annotation: Any) -> bool:
    return KNOWN in getattr(annotation, "__metadata__", ())


def scalar_type(annotation: Any) -> DType | None:
    """`int` is int32 and `float` is fp32. `bool` stays known while tracing."""
    if annotation is None or annotation is Pointer:
        return None
    is_numpy = isinstance(annotation, np.dtype) or (type(annotation) is type and issubclass(annotation, np.generic))
    if not (is_numpy or isinstance(annotation, DType) or annotation is int or annotation is float):
        return None
    try:
        return as_dtype(annotation)
    except TypeError:
        return None
