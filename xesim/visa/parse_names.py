"""The names in a vISA listing: its types, its predefined variables, and what it declares in nested scopes."""

from __future__ import annotations

from typing import NamedTuple

from xesim import limits
from xesim.hardware import dtypes
from xesim.hardware.dtypes import DType, uint16, uint32, uint64
from xesim.visa.errors import ListingError, NotModelledError
from xesim.visa.syntax import Variable

TYPES = {
    "ub": dtypes.uint8,
    "b": dtypes.int8,
    "uw": uint16,
    "w": dtypes.int16,
    "ud": uint32,
    "d": dtypes.int32,
    "uq": uint64,
    "q": dtypes.int64,
    "hf": dtypes.fp16,
    "bf": dtypes.bf16,
    "f": dtypes.fp32,
    "df": dtypes.fp64,
    "bool": dtypes.uint8,
}
_NEWER_TYPES = frozenset({"hf8", "bf8", "tf32", "e2m1"})


class Declared(NamedTuple):
    """What a name stands for: elements of a type, from a byte of a variable on. `%null` has no variable."""

    variable: Variable | None
    dtype: DType
    start: int = 0


# In the order of V1, V2 and so on. What fills whole registers is sized for those of 64 bytes.
_GENERAL = (
    ("%thread_x", uint16, 2),
    ("%thread_y", uint16, 2),
    ("%group_id_x", uint32, 4),
    ("%group_id_y", uint32, 4),
    ("%group_id_z", uint32, 4),
    ("%tsc", uint32, 20),
    ("%r0", uint32, 64),
    ("%arg", uint32, 32 * 64),
    ("%retval", uint32, 12 * 64),
    ("%sp", uint64, 8),
    ("%fp", uint64, 8),
    ("%hw_id", uint32, 4),
    ("%sr0", uint32, 16),
    ("%cr0", uint32, 12),
    ("%ce0", uint32, 4),
    ("%dbg0", uint32, 8),
    ("%color", uint16, 2),
    ("%impl_arg_buf_ptr", uint64, 8),
    ("%local_id_buf_ptr", uint64, 8),
    ("%msg0", uint32, 12),
    ("%scratchloc", uint64, 8),
)
_SURFACES = ("%slm", "%T1", "%T2", "%TSS", "%bss", "%scratch")

PREDEFINED = {name: Variable(name, nbytes) for name, _, nbytes in _GENERAL} | {
    name: Variable(name, 4, "surface") for name in _SURFACES
}
"""The same objects serve every kernel and function."""


def _name_predefined() -> dict[str, Declared]:
    names = dict.fromkeys(("%null", "V0"), Declared(None, uint32))
    for number, (name, dtype, _) in enumerate(_GENERAL, start=1):
        names[name] = names[f"V{number}"] = Declared(PREDEFINED[name], dtype)
    for number, name in enumerate(_SURFACES):
        names[name] = names[f"T{number}"] = Declared(PREDEFINED[name], uint32)
    return names | {"TSS": names["%TSS"]}


_PREDEFINED_NAMES = _name_predefined()


def find_type(name: str) -> DType:
    """The type that vISA calls `name`, in either case."""
    if dtype := TYPES.get(name.lower()):
        return dtype
    if name.lower() in _NEWER_TYPES:
        raise NotModelledError(f"variables of type {name} are not modelled")
    raise ListingError(f"{name[:40]!r} is not a type")


class Scopes:
    """The names in force. One that is declared between braces hides an outer one until they close."""

    def __init__(self) -> None:
        self._scopes: list[dict[str, Declared]] = [_PREDEFINED_NAMES, {}]

    @property
    def depth(self) -> int:
        """How many braces are open."""
        return len(self._scopes) - 2

    def open(self) -> None:
        """Enters braces."""
        if self.depth == limits.MAX_VISA_SCOPES:
            raise ListingError(f"braces are nested more than {limits.MAX_VISA_SCOPES} deep, which is the limit")
        self._scopes.append({})

    def close(self) -> None:
        """Leaves them."""
        if not self.depth:
            raise ListingError("this brace closes nothing")
        self._scopes.pop()

    def declare(self, name: str, declared: Declared) -> None:
        """Adds a name to the innermost scope."""
        if name in self._scopes[-1]:
            raise ListingError(f"{name[:40]} is declared twice")
        self._scopes[-1][name] = declared

    def find(self, name: str) -> Declared:
        """What a name stands for here."""
        for scope in reversed(self._scopes):
            if name in scope:
                return scope[name]
        raise ListingError(f"{name[:40]} is not declared")
