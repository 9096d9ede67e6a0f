"""`compare`, and its result."""

from __future__ import annotations

import functools
import math
from typing import Any

import attrs
import numpy as np

from xesim.analysis.compare.blocks import find_blocks
from xesim.analysis.compare.compiled import for_compiled
from xesim.analysis.compare.culprits import Culprit, Provenance, describe_writers, find_culprit, is_in, output_of
from xesim.analysis.compare.damage import EXACT, Damage, Pattern, Tolerance, count_of
from xesim.analysis.compare.misplaced import Move, find_move
from xesim.analysis.compare.scales import scales_of
from xesim.analysis.compare.values import find_blank, find_multiple, find_stale_tail, find_vanished
from xesim.hardware.drawing import Drawable
from xesim.hardware.dtypes import PACKED, Array, DType, as_dtype, bf16, e2m1, e4m3, e5m2, fp16, fp32, fp64

_ROUNDING = {bf16: 2.0**-6, fp16: 2.0**-9, fp32: 1e-5, fp64: 1e-12}
"""Two units in the last place of the 16-bit types. The wider ones are summed in their own type, which costs more."""
_SMALLEST_NORMAL = {bf16: 2.0**-126, fp16: 2.0**-14, fp32: 2.0**-126, fp64: 2.0**-1022}
_STEPS = {e4m3: (2.0**-3, 2.0**-6), e5m2: (2.0**-2, 2.0**-14), e2m1: (2.0**-1, 1.0)}
"""The step from 1 to the next number, and the smallest normal one. A step of e8m0 is a factor of 2, so it gets none."""
_ABOUT_HALF = 0.45
_EXAMPLES = 3


@attrs.frozen(kw_only=True, eq=False, repr=False, slots=False)
class Comparison(Drawable):
    """How two arrays differ. It is true if they agree.

    Descriptions speak of rows and columns: the last axis is the columns, and all others together the rows.

    Attributes:
        expected, actual: The two arrays.
        rtol, atol: The tolerance that was used. The default `atol` varies, and this is the largest that a wrong
            element had or, if none is wrong, an unequal one.
        culprit: With a run, who wrote the damage, if one party did.
    """

    expected: Array
    actual: Array
    differs: Array
    """The wrong elements, as a mask. Those that differ by rounding are not among them."""
    rounded: Array
    """The elements that are not equal and are within the tolerance."""
    ignored: Array
    """The elements that the run left undefined, which are not compared."""
    rtol: float
    atol: float
    pattern: Pattern | None
    """None if the arrays are equal, or if nothing fits."""
    culprit: Culprit | None = None
    unwritten: int = 0
    """How many of the wrong elements the run never wrote."""
    _writers: str = ""

    @functools.cached_property
    def count(self) -> int:
        """How many elements are wrong."""
        return int(np.count_nonzero(self.differs))

    @property
    def agrees(self) -> bool:
        """Whether no element is wrong."""
        return not self.count

    def __bool__(self) -> bool:
        return self.agrees

    @property
    def bounds(self) -> tuple[slice, ...]:
        """The smallest box that holds every wrong element, as an index."""
        axes = range(self.differs.ndim)
        hit = [np.flatnonzero(self.differs.any(tuple(other for other in axes if other != axis))) for axis in axes]
        return tuple(slice(int(each[0]), int(each[-1]) + 1) if each.size else slice(0, 0) for each in hit)

    @functools.cached_property
    def largest_error(self) -> float:
        """The greatest absolute difference. It is NaN if only one side of some element is."""
        unequal = self.differs | self.rounded
        with np.errstate(all="ignore"):
            errors = self.actual[unequal].astype(np.float64) - self.expected[unequal].astype(np.float64)
        return float(np.abs(errors).max(initial=0))

    @property
    def headline(self) -> str:
        """The verdict, in one line."""
        compared = self.differs.size - int(np.count_nonzero(self.ignored))
        if self.count:
            box = ", ".join(f"{each.start}:{each.stop}" for each in self.bounds)
            return f"{self.count:,} of {count_of(compared, 'element')} differ{'s' * (self.count == 1)}, within [{box}]"
        if not compared:
            return "There is nothing to compare"
        return f"{count_of(compared, 'element')} compared: {'they agree' if self.rounded.any() else 'all equal'}"

    @property
    def explanation(self) -> list[str]:
        """The sentences that follow the headline."""
        lines = []
        if self.pattern:
            lines += [f"Pattern: {self.pattern.description}.", self.pattern.hint]
        elif self.count:
            lines.append("No known pattern fits.")
        lines.append(str(self.culprit or self._writers))
        if self.unwritten:
            lines.append(
                f"The run never wrote {'any' if self.unwritten == self.count else f'{self.unwritten:,}'} of them."
            )
        if self.largest_error > 0:
            tolerance = f", with rtol={self.rtol:.3g}, atol={self.atol:.3g}" * bool(self.rtol or self.atol)
            lines.append(f"Largest error {self.largest_error:.3g}{tolerance}.")
        if left_out := int(np.count_nonzero(self.ignored)):
            lines.append(f"Left out: {count_of(left_out, 'element')} that the run leaves undefined.")
        return [line for line in lines if line]

    def as_dict(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON. A number that is not finite becomes its name."""

        def plain(_: object, __: object, value: Any) -> Any:
            return str(value) if isinstance(value, float) and not math.isfinite(value) else value

        return {
            "agrees": self.agrees,
            "shape": list(self.differs.shape),
            "count": self.count,
            "ignored": int(np.count_nonzero(self.ignored)),
            "bounds": [[each.start, each.stop] for each in self.bounds],
            "largest_error": plain(None, None, self.largest_error),
            "rtol": self.rtol,
            "atol": self.atol,
            "pattern": self.pattern and attrs.asdict(self.pattern, value_serializer=plain),
            "culprit": self.culprit and attrs.asdict(self.culprit),
        }

    def __str__(self) -> str:
        lines = self.explanation
        for flat in np.flatnonzero(self.differs)[:_EXAMPLES]:
            index = tuple(map(int, np.unravel_index(flat, self.differs.shape)))
            lines.append(f"{list(index)}: expected {self.expected[index]!s}, actual {self.actual[index]!s}")
        return "\n  ".join([self.headline, *lines])

    __repr__ = __str__


def compare(
    expected: Any,
    actual: Any,
    run: Provenance | None = None,
    *,
    name: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Says where two arrays differ, and names the pattern if one fits. All NaNs are equal.

    Args:
        expected, actual: Arrays of one shape, and of any types.
        run: The simulated launch that made either one. What it leaves undefined is not compared, and the damage
            is traced to a thread, a work-group or a source line.
        name: Which argument of the run is compared, if neither array is the run's own and it wrote several alike.
        rtol, atol: An element is right within `atol + rtol * abs(expected)`; if one is given, the other is 0.
            By default integers are exact, and floats may differ by the rounding of the narrower type, at the size
            of their own row, column and neighbours. fp8 and fp4 may differ by one step.
    """
    expected, actual = _as_array(expected, "expected"), _as_array(actual, "actual")
    if expected.ndim == 2 and actual.shape == expected.shape[::-1] != expected.shape:
        actual = actual.reshape(expected.shape)  # as its memory would be read, so that the transposition is named
    if expected.shape != actual.shape:
        raise ValueError(f"expected has shape {expected.shape} and actual {actual.shape}; they must be the same")
    for label, given in (("rtol", rtol), ("atol", atol)):
        if given is not None and not 0 <= given < math.inf:
            raise ValueError(f"{label} must be a finite number that is at least 0, not {given}")
    tolerance = None if rtol is None and atol is None else Tolerance(rtol or 0.0, atol or 0.0)
    if run is None:
        if name is not None:
            raise ValueError(f"name={name!r} names an argument of a run; give run= too")
        return compare_within(expected, actual, tolerance, np.zeros(expected.shape, bool))

    output = name or output_of(run, expected, actual)
    writers, ignored = run.writers(output), run.undefined(output)
    if writers.size != expected.size:
        raise ValueError(f"the run's {name} has shape {writers.shape}, and the arrays compared have {expected.shape}")
    written = (writers["group"] >= 0).reshape(expected.shape)
    is_own = is_in(run, actual)
    result = compare_within(expected, actual, tolerance, ignored.reshape(expected.shape), written if is_own else None)
    if result.agrees:
        return result
    differs, is_compiled = result.differs.reshape(writers.shape), run.program and run.program.compiled
    return attrs.evolve(
        result,
        pattern=for_compiled(result.pattern) if result.pattern and is_compiled else result.pattern,
        culprit=find_culprit(run, output, writers, differs, ignored),
        unwritten=int(np.count_nonzero(result.differs & ~written)),
        writers=describe_writers(run, output, writers, differs),
    )


def _as_array(given: Any, label: str) -> Array:
    array: Array = np.atleast_1d(given.numpy() if hasattr(given, "numpy") else given)
    try:
        as_dtype(array.dtype)
    except TypeError as error:
        raise TypeError(f"{label} is not an array of numbers that can be compared: {error}") from None
    return array


def compare_within(
    expected: Array, actual: Array, tolerance: Tolerance | None, ignored: Array, written: Array | None = None
) -> Comparison:
    """`compare` for arrays of one shape. Without a tolerance, it allows for rounding."""
    shape = (math.prod(expected.shape[:-1]), expected.shape[-1])
    types = {as_dtype(expected.dtype), as_dtype(actual.dtype)}
    first, second = (
        np.ascontiguousarray(each, _working_type(each, types)).reshape(shape) for each in (expected, actual)
    )
    left_out, written = ignored.reshape(shape), None if written is None else written.reshape(shape)

    if tolerance and np.ndim(tolerance.atol):
        tolerance = Tolerance(tolerance.rtol, np.reshape(tolerance.atol, shape))

    def damage(tolerance: Tolerance) -> Damage:
        mask = ~tolerance.close(first, second) & ~left_out
        return Damage(first, second, mask, left_out, tolerance, _pitch_of(actual), written)

    unequal = damage(EXACT)
    wrong = damage(tolerance or _rounding(unequal, types)) if unequal.count else unequal
    pattern = None
    if wrong.count or (unequal.count and tolerance is None):
        # Neighbours in a ramp lie within rounding of each other, so exact moves are looked for whatever the tolerance.
        beyond = wrong if tolerance is None else damage(_looser(tolerance, _rounding(unequal, types)))
        pattern = find_multiple(beyond) or find_vanished(beyond) or find_blank(beyond)
        move = None if pattern else find_move(unequal)
        if move and tolerance is None:
            wrong = unequal
        if not pattern and beyond.count:
            pattern = _find_rearrangement(beyond, move) or find_stale_tail(beyond) or _find_narrowing(beyond, types)
        elif not pattern:
            pattern = move.pattern if move else _rounding_only(is_accepted=not wrong.count)
    elif unequal.count:
        pattern = _rounding_only(is_accepted=True)
    return Comparison(
        expected=expected.copy(),
        actual=actual.copy(),
        differs=wrong.mask.reshape(expected.shape),
        rounded=(unequal.mask & ~wrong.mask).reshape(expected.shape),
        ignored=ignored,
        rtol=wrong.tolerance.rtol,
        atol=float(np.max(wrong.tolerance.at((wrong if wrong.count else unequal).mask.ravel()).atol, initial=0)),
        pattern=pattern,
    )


def _find_rearrangement(damage: Damage, exact: Move | None) -> Pattern | None:
    """`exact` is the move that was found with no tolerance. One that leaves most unexplained yields to blocks."""
    move = exact or (None if damage.tolerance.is_exact else find_move(damage))
    if move is None:
        return find_blocks(damage)
    return (find_blocks(damage) if move.share < _ABOUT_HALF else None) or move.pattern


def _working_type(array: Array, types: set[DType]) -> Any:
    """A type in which numpy computes quickly, and which holds the array's values."""
    if not any(each.is_float for each in types):
        return np.uint8 if array.dtype == bool else np.int8 if as_dtype(array.dtype) in PACKED else array.dtype
    return np.float32 if types <= {fp16, bf16, fp32} else np.float64


def _pitch_of(array: Array) -> int:
    is_padded = array.ndim == 2 and array.strides[1] == array.itemsize
    return int(max(array.shape[-1], array.strides[0] // array.itemsize if is_padded else 0))


def _rounding(damage: Damage, types: set[DType]) -> Tolerance:
    """What rounding to the narrowest of these types may do to each element."""
    if narrow := types & _STEPS.keys():
        return _one_step(damage, narrow)
    floats = types & _ROUNDING.keys()
    if not floats:
        return EXACT
    relative = Tolerance(max(_ROUNDING[each] for each in floats))
    if (relative.close(damage.expected, damage.actual) | damage.ignored).all():
        return relative
    # Below the smallest normal number, the last place stops shrinking.
    smallest = max(_SMALLEST_NORMAL[each] for each in floats)
    return Tolerance(relative.rtol, relative.rtol * np.maximum(scales_of(damage.expected, ~damage.ignored), smallest))


def _one_step(damage: Damage, types: set[DType]) -> Tolerance:
    """Nothing is summed in these types, so a result is rounded to them once, from fp16 or better."""
    sizes = np.abs(np.nan_to_num(damage.expected, posinf=0, neginf=0))
    steps = [
        step * np.exp2(np.frexp(np.maximum(sizes, least))[1] - 1.0) for step, least in map(_STEPS.__getitem__, types)
    ]
    return Tolerance(
        0.0, np.maximum(np.max(steps, axis=0), _ROUNDING[fp16] * scales_of(damage.expected, ~damage.ignored))
    )


def _looser(first: Tolerance, second: Tolerance) -> Tolerance:
    return Tolerance(max(first.rtol, second.rtol), np.maximum(first.atol, second.atol))


def _rounding_only(*, is_accepted: bool) -> Pattern:
    hint = "" if is_accepted else "It is more than the tolerance given. Another order of summation would do this."
    return Pattern("rounding", "rounding only", hint)


def _find_narrowing(damage: Damage, types: set[DType]) -> Pattern | None:
    """The actual values are the expected ones, to the precision of a narrower type than either array's."""
    if not types <= {fp32, fp64}:
        return None
    actual = damage.actual[~damage.ignored]
    for narrow in (fp32, bf16, fp16):
        with np.errstate(over="ignore"):
            is_held = EXACT.close(actual.astype(narrow.dtype).astype(actual.dtype), actual).all()
        if is_held and (_rounding(damage, {narrow}).close(damage.expected, damage.actual) | damage.ignored).all():
            hint = f"Every actual value is a {narrow} number. If that is meant, compare them as {narrow}."
            return Pattern("rounding", f"rounding only, but to {narrow}", hint, {"dtype": narrow.name})
    return None
