"""The pairs of cache hints that each kind of message can encode."""

from __future__ import annotations

from typing import Literal

import attrs

from xesim.hardware.choices import CacheHint
from xesim.hardware.errors import ConfigError

Action = Literal["load", "prefetch", "store", "atomic"]

# In the order of their codes in the message word.
_LOAD = (
    ("none", "none"),
    ("uncached", "uncached"),
    ("uncached", "cached"),
    ("cached", "uncached"),
    ("cached", "cached"),
    ("streaming", "uncached"),
    ("streaming", "cached"),
    ("read_invalidate", "cached"),
)
_STORE = (
    ("none", "none"),
    ("uncached", "uncached"),
    ("uncached", "write_back"),
    ("write_through", "uncached"),
    ("write_through", "write_back"),
    ("streaming", "uncached"),
    ("streaming", "write_back"),
    ("write_back", "write_back"),
)
_LEGAL = {"load": _LOAD, "prefetch": _LOAD[1:7], "store": _STORE, "atomic": _STORE[:3]}


@attrs.frozen
class CacheHints:
    """A legal pair of hints, for L1 and L2."""

    l1: CacheHint = CacheHint.none
    l2: CacheHint = CacheHint.none

    @classmethod
    def of(cls, action: Action, l1: str, l2: str) -> CacheHints:
        pair = CacheHint(l1), CacheHint(l2)
        if pair not in _LEGAL[action]:
            legal = ", ".join(f"({one}, {two})" for one, two in _LEGAL[action])
            raise ConfigError(
                f"cache-hint-{action}: no {action} message has l1={l1!r} with l2={l2!r}; use one of {legal}"
            )
        return cls(*pair)

    @classmethod
    def decode(cls, code: int, *, writes: bool) -> CacheHints:
        """From their three bits in a message word."""
        return cls(*map(CacheHint, (_STORE if writes else _LOAD)[code]))
