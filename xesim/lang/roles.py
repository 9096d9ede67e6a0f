"""A named barrier's role that run-time control flow chose."""

from __future__ import annotations

from typing import Any

from xesim.hardware.choices import BarrierRole
from xesim.lang.numeric import Int, Scalar, apply

_CODES = {role.value: role.code for role in BarrierRole}


class Role(Scalar):
    """The hardware's code, which still compares with the roles' names."""

    __slots__ = ()

    def __eq__(self, other: Any) -> Any:
        return apply("eq", self, _CODES.get(other, -1) if isinstance(other, str) else other)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)


def is_role(item: object) -> bool:
    return isinstance(item, Role) or (isinstance(item, str) and item in _CODES)


def code_of(role: Role | str) -> Int:
    return _CODES[role] if isinstance(role, str) else role
