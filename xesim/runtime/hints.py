"""What an annotation says about an argument."""

from __future__ import annotations

import sys
import types
import typing
from collections.abc import Mapping
from typing import Any

from xesim.hardware.dtypes import DType, as_dtype
from xesim.lang.kernel import KNOWN


def resolve(annotation: Any, namespace: Mapping[str, Any]) -> Any:
    """The object for an annotation that `from __future__ import annotations` left as text, less any `| None`."""
    if isinstance(annotation, str):
        text = annotation.removesuffix(" | None")
        try:
            annotation = eval(text, dict(namespace))
        except Exception:  # it names something local, or imported only for type checking
            return typing.Annotated[Any, KNOWN] if "Const" in text.partition("[")[0] else None
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        options = [each for each in typing.get_args(annotation) if each is not type(None)]
        return options[0] if len(options) == 1 else None
    return annotation


def field_annotation(kind: type, name: str) -> Any:
    owner = next((base for base in kind.__mro__ if name in getattr(base, "__annotations__", ())), None)
    return owner and resolve(owner.__annotations__[name], vars(sys.modules.get(owner.__module__, sys)))


def item_annotation(annotation: Any, index: int) -> Any:
    """That of one item of a tuple."""
    items = typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()
    index = 0 if items[1:] == (...,) else index
    return resolve(items[index], {}) if index < len(items) else None


def is_const(annotation: Any) -> bool:
    return KNOWN in getattr(annotation, "__metadata__", ())


def scalar_type(annotation: Any) -> DType | None:
    """`int` is int32 and `float` is fp32. `bool` stays known while tracing."""
    if annotation is bool or (not isinstance(annotation, DType | type) and not hasattr(annotation, "itemsize")):
        return None
    try:
        return as_dtype(annotation)
    except TypeError:
        return None
