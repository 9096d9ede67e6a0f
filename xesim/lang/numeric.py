"""Run-time numbers, and the operators that scalars and vectors share."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias, cast, overload

import numpy as np

from xesim.hardware.dtypes import Array, DType, DTypeLike, as_dtype, bool_, e8m0, fp32, fp64, int32, uint64
from xesim.hardware.rules import get_rule
from xesim.ir import operations as ops
from xesim.ir.op_table import COMPARISONS, DIVISIONS
from xesim.ir.values import Region, Value, constant
from xesim.lang import typing_rules
from xesim.lang.context import check_size, current, emit, perform, refusal
from xesim.lang.folding import fold
from xesim.lang.typing_rules import Typed

if TYPE_CHECKING:
    from xesim.lang.stand_ins import Mixed
    from xesim.lang.vector import Vector

Shape: TypeAlias = tuple[int, ...]
Number: TypeAlias = "Scalar | float | np.generic"
Operand: TypeAlias = "Numeric | float | np.generic | Array"


class _ScalarOperator(Protocol):
    @overload
    def __call__(self, other: Number, /) -> Scalar: ...
    @overload
    def __call__(self, other: Vector | Array, /) -> Vector: ...


class _Operator:
    """A binary operator that is one row of the op table."""

    def __init__(self, name: str, *, reflected: bool = False) -> None:
        self._name, self._order = name, -1 if reflected else 1

    @overload
    def __get__(self, instance: Scalar, owner: type) -> _ScalarOperator: ...
    @overload
    def __get__(self, instance: Vector, owner: type) -> Callable[[Operand], Vector]: ...
    @overload
    def __get__(self, instance: Numeric, owner: type) -> Callable[[Operand], Numeric]: ...
    def __get__(self, instance: Numeric, owner: type) -> Any:
        def method(other: Any) -> Any:
            if not isinstance(other, Numeric | int | float | np.generic | np.ndarray):
                return NotImplemented
            return instance._operate(self._name, *(instance, other)[:: self._order])

        return method


def _both_ways(name: str) -> tuple[_Operator, _Operator]:
    return _Operator(name), _Operator(name, reflected=True)


class Numeric:
    """A scalar or a vector.

    Attributes:
        dtype, shape: The type of the elements, and their shape, which is () for a scalar. Both are known while tracing.
    """

    __slots__ = ()
    __array_ufunc__: ClassVar[None] = None  # numpy then leaves mixed expressions to these operators
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    dtype: DType
    shape: Shape
    _weak: bool = False
    _is_mixed: ClassVar[bool] = False
    """Whether its type depends on the path. See `stand_ins.Mixed`."""

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("div")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("shl")
    __rshift__, __rrshift__ = _both_ways("shr")
    __eq__ = _Operator("eq")  # type: ignore[assignment]
    __ne__ = _Operator("ne")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = _Operator("lt"), _Operator("le"), _Operator("gt"), _Operator("ge")

    def _read(self) -> Value:
        """The value that holds the elements now. It may change later."""
        raise AssertionError

    def _read_as(self, dtype: DType) -> Value:
        value = self._read()
        return value if value.dtype is dtype else compute("convert", [value], dtype, self.shape)

    def _own_type(self) -> DType:
        """The type to use where the user names none."""
        return self.dtype

    def _shown(self) -> Value:
        """The value to print or to probe."""
        return self._read()

    def _operate(self, name: str, left: Operand, right: Operand) -> Numeric:
        """A binary operator, one of whose operands is `self`."""
        return apply(name, left, right)

    def _like(self, result: Numeric) -> Self:
        assert isinstance(result, type(self))
        return result

    def __neg__(self) -> Self:
        return self._like(apply("neg", self))

    def __pos__(self) -> Self:
        return self._like(apply("mul", self, 1))

    def __abs__(self) -> Self:
        return self._like(apply("abs", self))

    def __invert__(self) -> Self:
        return self._like(apply("xor", self, True if self.dtype is bool_ else -1))

    def __divmod__(self, other: Operand) -> tuple[Any, Any]:
        return self._operate("floordiv", self, other), self._operate("mod", self, other)

    def __pow__(self, exponent: float) -> Self:
        """Whole powers are products. Others are `exp(exponent * log(self))`."""
        if isinstance(exponent, int | float | np.integer) and exponent % 1 == 0:
            whole = int(exponent)
            if whole < 0:
                return self._like(apply("div", 1, self**-whole))
            if whole == 0:
                return self._like(select(True, 1, self))
            half = self ** (whole // 2) if whole > 1 else 1
            square = apply("mul", half, half) if whole > 1 else 1
            power = apply("mul", square, self if whole % 2 else 1)
            return self._like(apply("mul", power, 1.0) if isinstance(exponent, float) else power)
        if isinstance(exponent, float) and exponent == 0.5:
            return self._like(apply("sqrt", self))
        return self._like(apply("exp", apply("mul", apply("log", self), exponent)))

    def __rpow__(self, base: float) -> Self:
        """`2 ** n` of integers is a shift. Any other is a float."""
        if type(base) is int and base == 2 and self.dtype.is_integer:
            return self._like(apply("shl", 1, self))
        return self._like(apply("exp2", apply("mul", self, math.log2(base))))

    def astype(self, dtype: DTypeLike, *, saturate: bool = False) -> Self:
        """A converted copy.

        Floats round to nearest even. A float truncates and saturates to an integer, and NaN gives 0.
        Integers wrap, and floats overflow to infinity, unless `saturate` holds them to the type's limits.
        e4m3 and e8m0 have no infinity and overflow to NaN, and e2m1 has neither and always saturates.
        """
        dtype, source = as_dtype(dtype), self
        if saturate and dtype.is_float and dtype is not self.dtype:
            source = self._within_range_of(dtype)
        name = "saturate" if saturate and dtype.is_integer and self.dtype.is_integer else "convert"
        value = source._read()
        if dtype is source.dtype:
            value = emit(ops.Extract(Region.whole(value)), [value], dtype, value.size) if self.shape else value
        else:
            value = compute(name, [value], dtype, self.shape)
        return self._like(wrap(value, self.shape))

    def _within_range_of(self, dtype: DType) -> Self:
        wide = self.astype(fp64 if fp64 in (self.dtype, dtype) else fp32)
        least, most = 1 / dtype.largest if dtype is e8m0 else -dtype.largest, dtype.largest
        return self._like(select(apply("gt", wide, most), most, select(apply("lt", wide, least), least, wide)))

    def numpy(self) -> Any:
        """A copy of the elements. They exist in immediate mode and under `debug=True`."""
        data = self._read().data
        if data is None:
            raise refusal(
                "a run-time value has no contents while a kernel is traced; use xe.probe or print, "
                "or launch with debug=True"
            )
        return data.reshape(self.shape).copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def _known(self, complaint: str) -> Any:
        if math.prod(self.shape) != 1:
            raise ValueError(f"a vector of {math.prod(self.shape)} elements is not one value; use any, all or an index")
        value = self._read()
        if value.data is None:
            raise refusal(complaint)
        current().note_branch(value)
        return value.data.item()

    def __bool__(self) -> bool:
        return bool(
            self._known(
                "Python cannot branch on a run-time value here. Decorate the function with @xe.func, or use xe.where. "
                "If it is decorated, this is a construct that cannot be traced, or its source could not be found; "
                "debug=True runs it as plain Python"
            )
        )

    def __index__(self) -> int:
        if self.dtype.is_float:
            raise TypeError(f"an integer is needed here, not {self.dtype}")
        return int(self)

    def __int__(self) -> int:
        return int(
            self._known(
                "this needs an integer that is known while tracing, and was given a run-time value. Annotate an "
                "argument as xe.Const[int] to make it known. A loop over a run-time range needs @xe.func on its "
                "function, and its source; debug=True runs it as plain Python"
            )
        )

    def __float__(self) -> float:
        return float(self._known("this needs a number that is known while tracing; use xesim's own math functions"))

    def __format__(self, spec: str) -> str:
        value = self._shown()
        if value.data is None:
            return current().placeholder(value, self.shape, spec)
        return ops.format_elements(value.data.reshape(self.shape), spec)

    def __str__(self) -> str:
        return format(self)


class Scalar(Numeric):
    """One run-time number. It is immutable."""

    __slots__ = ("_value", "_weak", "dtype")
    shape = ()

    def __init__(self, value: Value, weak: bool = False) -> None:
        self._value, self._weak, self.dtype = value, weak, value.dtype

    def _read(self) -> Value:
        return self._value

    def view(self, dtype: DTypeLike) -> Scalar:
        """The same bits as another type of the same size."""
        dtype = as_dtype(dtype)
        if dtype.itemsize != self.dtype.itemsize:
            raise TypeError(f"one {self.dtype} cannot be viewed as {dtype}, which has another size")
        return Scalar(emit(ops.Extract(Region.whole(self._value)), [self._value], dtype))

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __repr__(self) -> str:
        data = self._value.data
        return f"<run-time {self.dtype}>" if data is None else f"{self.dtype}({data[0]})"


Int: TypeAlias = Scalar | int | np.integer[Any]
"""For annotations: an integer that is either known while tracing or a run-time value."""


def wrap(value: Value, shape: Shape, weak: bool = False) -> Numeric:
    """A scalar, or a vector that owns `value`."""
    if not shape:
        return Scalar(value, weak)
    from xesim.lang.vector import Vector  # which is built on this module

    return Vector(value, shape)


def operand(given: Any) -> Numeric | float:
    """numpy's scalars and arrays become constants of their own type, and Python's numbers stay."""
    if isinstance(given, Numeric):
        return given
    if isinstance(given, np.generic | np.ndarray):
        if given.size == 0:
            raise ValueError("a vector needs at least one element")
        return wrap(constant(np.asarray(given), as_dtype(given.dtype)), given.shape)
    if isinstance(given, int | float):
        return given
    advice = "; pass its .reg or its .matrix" * hasattr(type(given), "reg")
    raise TypeError(f"expected a number, a vector or a numpy array, not {type(given).__name__}{advice}")


def type_of(item: Numeric | float) -> Typed:
    return Typed(item.dtype, item._weak) if isinstance(item, Numeric) else typing_rules.type_of_number(item)


def own_type(item: Numeric | float) -> DType:
    """The type in which it is kept if the user names none."""
    return item._own_type() if isinstance(item, Numeric) else type_of(item).dtype


def shape_of(item: Numeric | float) -> Shape:
    return item.shape if isinstance(item, Numeric) else ()


def value_as(item: Numeric | float, dtype: DType, shape: Shape = ()) -> Value:
    """An operand in this type, with one element or with one for each of `shape`'s."""
    if not isinstance(item, Numeric):
        return typing_rules.number_constant(item, dtype)
    value = item._read_as(dtype)
    if shape and 1 < value.size < math.prod(shape):
        check_size(math.prod(shape))
        offsets = np.broadcast_to(np.arange(value.size).reshape(item.shape), shape) * dtype.itemsize
        value = emit(ops.Extract(Region.at(offsets, dtype.itemsize)), [value], dtype, offsets.size)
    return value


def compute(name: str, values: Sequence[Value], dtype: DType, shape: Shape) -> Value:
    for each in (values[0].dtype, dtype) if name in ("convert", "saturate") else ():
        typing_rules.refuse_packed(each)
    folded = None if shape else fold(name, values, dtype)
    return folded or emit(ops.Arithmetic(name), values, dtype, math.prod(shape))


def _common_shape(items: Sequence[Numeric | float]) -> Shape:
    shapes = [shape for shape in map(shape_of, items) if shape]
    if len(set(shapes)) < 2:
        return shapes[0] if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        complaint = f"vectors of shapes {' and '.join(map(str, shapes))} cannot be combined"
        if len(set(map(math.prod, shapes))) == 1 and min(map(len, shapes)) == 1:
            complaint += "; a tile's .reg is in register order, so for its rows and columns take .matrix, not a reshape"
        raise ValueError(complaint) from None


def _first_mixed(items: Sequence[Numeric | float]) -> Mixed | None:
    for item in items:
        if isinstance(item, Numeric) and item._is_mixed:
            return cast("Mixed", item)
    return None


def _as_bound(name: str, item: Numeric | float, dtype: DType) -> Numeric | float:
    """An operand of "min" or "max". A Python int that loses to every value of the type must not wrap round and win."""
    limit = dtype.limits[name == "min"]
    if isinstance(item, int):
        return min(item, limit) if name == "min" else max(item, limit)
    if isinstance(item, Numeric) and item._weak and item.dtype.limits[0] < limit < item.dtype.limits[1]:
        return apply(name, item, limit)
    return item


def apply(name: str, *given: Operand) -> Numeric:
    """One row of the op table, with promotion and broadcasting."""
    items = [operand(each) for each in given]
    shape = _common_shape(items)
    if (mixed := _first_mixed(items)) is not None:
        if name in COMPARISONS or not shape:
            return mixed._distribute(functools.partial(apply, name), items, divides=name in DIVISIONS)
        mixed._check_joins(items)
    dtype, weak = typing_rules.working_type(name, [type_of(item) for item in items])
    if name in ("min", "max") and dtype.is_integer:
        items = [_as_bound(name, item, dtype) for item in items]
    if name in COMPARISONS:
        return _compare(name, items, dtype, shape)
    values = [value_as(item, dtype, shape) for item in items]
    if name in DIVISIONS and dtype.is_integer:
        _check_divisor(values[1])
    return wrap(compute(name, values, dtype, shape), shape, weak)


def _compare(name: str, items: Sequence[Numeric | float], dtype: DType, shape: Shape) -> Numeric:
    """A weak integer is compared as the number that it is, even if the other's type cannot hold it."""
    for item in items if dtype.is_integer else ():
        if isinstance(item, Numeric) and item._weak and item.dtype.is_integer:
            dtype = typing_rules.holding_both(dtype, item.dtype)
    if dtype.is_integer and any(isinstance(item, int) and dtype.wrap(item) != item for item in items):
        # It lies beyond every value of the type, so each compares to it as zero does.
        holds = getattr(operator, name)(*(item if isinstance(item, int) else 0 for item in items))
        return wrap(constant(np.full(shape or 1, holds), bool_), shape).astype(bool_)
    result = wrap(compute(name, [value_as(item, dtype, shape) for item in items], bool_, shape), shape)
    for item in items if dtype is uint64 else ():  # no type holds these and the negative numbers too
        if isinstance(item, Numeric) and item._weak and item.dtype.kind == "signed":
            if_negative = getattr(operator, name)(*(-1 if each is item else 0 for each in items))
            result = select(apply("lt", item, 0), if_negative, result)
    return result


def _check_divisor(divisor: Value) -> None:
    if not (divisor.is_constant and divisor.data is not None and divisor.data.all()):
        zero = apply("eq", wrap(divisor, (divisor.size,) if divisor.size > 1 else ()), 0)
        if zero.shape:
            zero = Scalar(emit(ops.Reduce("or"), [zero._read()], bool_))
        report("division-by-zero", zero, "an integer is divided by zero")


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Numeric:
    flag, *items = (operand(each) for each in (condition, if_true, if_false))
    shape = _common_shape([flag, *items])
    if (mixed := _first_mixed(items)) is not None:
        if not shape:
            return mixed._distribute(functools.partial(select, flag), items)
        mixed._check_joins(items)
    dtype, weak = typing_rules.common([type_of(item) for item in items])
    flags = value_as(flag if isinstance(flag, Numeric) else bool(flag), bool_, shape)
    return wrap(
        compute("select", [flags, *(value_as(item, dtype, shape) for item in items)], dtype, shape), shape, weak
    )


def integer(given: Any, what: str, dtype: DType = int32) -> Scalar:
    """An integer argument as a scalar of this type."""
    item = operand(given) if isinstance(given, Numeric | int | np.integer) else None
    if item is None or type_of(item).dtype.is_float or shape_of(item):
        raise TypeError(f"{what} must be an integer, not {given!r}")
    return Scalar(value_as(item, dtype))


def report(rule: str, condition: Numeric | bool, message: str, *values: Int, hint: str = "") -> None:
    """A finding wherever the condition holds. The values fill the message's `{}`."""
    flag = value_as(condition, bool_)
    if flag.integer != 0:
        items = [operand(each) for each in values]
        scalars = [value_as(item, type_of(item).dtype) for item in items]
        perform(ops.Report(get_rule(rule).id, message, hint), flag, *scalars)
