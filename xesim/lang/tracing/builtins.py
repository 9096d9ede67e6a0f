"""Python's builtins as a traced function sees them. On known values they are Python's own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from xesim.hardware.dtypes import bool_, fp32, int32
from xesim.lang import numeric, typing_rules
from xesim.lang.numeric import Numeric, Scalar
from xesim.lang.ranges import Range
from xesim.lang.tracing.printing import traced_print
from xesim.lang.vector import Vector


def is_run_time(item: object) -> bool:
    return isinstance(item, Vector) or (isinstance(item, Scalar) and item._read().data is None)


def _single(item: Numeric) -> Scalar:
    if isinstance(item, Vector):
        if item.size > 1:
            raise ValueError(f"a vector of {item.size} elements is not one value; use any, all or an index")
        item = item.reshape(1)[0]
    assert isinstance(item, Scalar)
    return item


def truth(item: Any = False) -> Scalar | bool:
    return _single(item).astype(bool_) if is_run_time(item) else bool(item)


def _range(*args: Any) -> Any:
    return Range(*args) if any(isinstance(each, Numeric) for each in args) else range(*args)


def _int(item: Any = 0, *args: Any) -> Any:
    if not is_run_time(item):
        return int(item, *args)
    dtype = int32 if item.dtype.is_float else typing_rules.holding_both(int32, item.dtype)
    return Scalar(numeric.value_as(_single(item), dtype), weak=True)


def _float(item: Any = 0.0) -> Any:
    if not is_run_time(item):
        return float(item)
    return Scalar(numeric.value_as(_single(item), item.dtype if item.dtype.name == "fp64" else fp32), weak=True)


def _extreme(python: Callable[..., Any], relation: str) -> Callable[..., Any]:
    def choose(best: Any, item: Any) -> Any:
        return numeric.select(truth(numeric.apply(relation, item, best)), item, best)

    def extreme(*args: Any, **options: Any) -> Any:
        items = list(args[0]) if len(args) == 1 else args
        if options or not any(map(is_run_time, items)):
            return python(items, **options)
        return functools.reduce(choose, items)

    return extreme


def _quantifier(decisive: bool) -> Callable[[Iterable[Any]], Any]:
    """`any` or `all`. Run-time items are all evaluated."""

    def quantify(items: Iterable[Any]) -> Any:
        if isinstance(items, Vector):
            return items.any() if decisive else items.all()
        result: Any = not decisive
        for item in map(truth, items):
            if item is decisive:
                return decisive
            result = result | item if decisive else result & item
        return result

    return quantify


REPLACEMENTS: tuple[tuple[Any, Any], ...] = (
    (range, _range),
    (print, traced_print),
    (min, _extreme(min, "lt")),
    (max, _extreme(max, "gt")),
    (int, _int),
    (float, _float),
    (bool, truth),
    (any, _quantifier(True)),
    (all, _quantifier(False)),
)
