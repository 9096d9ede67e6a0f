"""Checks the options of a launch, before any byte changes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from xesim.engine.grid import Grid
from xesim.hardware.arch import Arch, describe_arch, get_arch
from xesim.hardware.dtypes import int32, uint64
from xesim.hardware.errors import ConfigError
from xesim.hardware.rules import RULES, get_rule
from xesim.limits import MAX_CORES, MAX_STEPS, MAX_WORKERS

_CHECKS = ("raise", "report", "off")
_MOST_STEPS = 1 << 60
LOWERINGS = ("auto", "native", "portable")


def _rule_ids(given: Iterable[str] | str) -> frozenset[str]:
    if not isinstance(given, Iterable):
        raise TypeError(f"allow and mend take the ids of rules, not {given!r}")
    return frozenset(get_rule(each).id for each in ([given] if isinstance(given, str) else given))


@attrs.frozen
class Checks:
    """The options that a launch and immediate mode share."""

    arch: Arch = attrs.field(converter=get_arch)
    check: str = attrs.field()
    allow: frozenset[str] = attrs.field(converter=_rule_ids)
    mend: frozenset[str] = attrs.field(converter=_rule_ids)

    def __attrs_post_init__(self) -> None:
        if self.check not in _CHECKS:
            raise ValueError(f"check must be one of {', '.join(map(repr, _CHECKS))}, not {self.check!r}")
        for rule in sorted(self.mend):
            if not RULES[rule].mendable:
                mendable = " and ".join(repr(each.id) for each in RULES.values() if each.mendable)
                raise ValueError(f"mend cannot repair {rule!r}; it takes {mendable}")

    @property
    def are_on(self) -> bool:
        return self.check != "off"


def check_lowering(lowering: str, *, is_simulated: bool) -> None:
    if not isinstance(lowering, str) or lowering not in LOWERINGS:
        raise ValueError(f"lowering must be one of {', '.join(map(repr, LOWERINGS))}, not {lowering!r}")
    if is_simulated and lowering != "auto":
        raise ValueError(f'lowering={lowering!r} needs a device, such as device="gpu"; the simulator lowers nothing')


def whole_number(given: Any, name: str, least: int, most: float = math.inf) -> int:
    if isinstance(given, bool) or not isinstance(given, int | np.integer):
        raise TypeError(f"{name} takes integers, not {given!r}")
    if given < least:
        raise ValueError(f"{name} must be at least {least}, not {given}")
    if given > most:
        raise ValueError(f"{name} must be at most {most:,}, not {given}")
    return int(given)


def _extents(given: int | Sequence[int], name: str) -> tuple[int, ...]:
    extents = tuple(whole_number(each, name, 1) for each in (given if isinstance(given, tuple | list) else [given]))
    if not 1 <= len(extents) <= 3:
        raise ValueError(f"{name} takes an int or up to three of them, not {given!r}")
    return extents


def make_grid(
    groups: int | Sequence[int],
    threads: int | Sequence[int],
    only_groups: Iterable[int | Sequence[int]] | int | None,
    schedule: int | None,
    arch: Arch,
    cores: int | None = None,
    max_steps: int = MAX_STEPS,
) -> Grid:
    """Each keeps its own axes, except that a lone 1 stands for 1 along every axis of the other."""
    outer, inner = _extents(groups, "groups"), _extents(threads, "threads")
    outer, inner = (each * max(len(outer), len(inner)) if each == (1,) else each for each in (outer, inner))
    if math.prod(inner) > arch.max_threads:
        raise ConfigError(
            f"threads={threads} is more than the {arch.max_threads} that a work-group has on {describe_arch(arch)} "
            "(workgroup-threads)"
        )
    if math.prod(outer) > int32.limits[1]:
        raise ValueError(f"groups={groups} is more than the {int32.limits[1]:,} that an int32 id can number")
    chosen = None
    if only_groups is not None:
        listed = only_groups if isinstance(only_groups, Iterable) else [only_groups]
        chosen = tuple(sorted({_linear_id(each, outer) for each in listed}))
        if not chosen:
            raise ValueError("only_groups names no work-group; give None to run them all")
    seed = None if schedule is None else whole_number(schedule, "schedule", 0, uint64.limits[1])
    cores = None if cores is None else whole_number(cores, "cores", 1, MAX_CORES)
    return Grid(outer, inner, chosen, seed, cores, check_max_steps(max_steps))


def check_max_steps(given: int) -> int:
    return whole_number(given, "max_steps", 1, _MOST_STEPS)


def _linear_id(group: int | Sequence[int], groups: tuple[int, ...]) -> int:
    given, extents = (group, groups) if isinstance(group, tuple | list) else ([group], (math.prod(groups),))
    position = [whole_number(each, "only_groups", 0) for each in given]
    if len(position) != len(extents) or any(each >= extent for each, extent in zip(position, extents, strict=True)):
        raise ValueError(f"only_groups names group {group}, which is not in a launch of groups={groups}")
    return int(np.ravel_multi_index(position, extents))


def count_workers(workers: int | None) -> int:
    if workers is not None:
        return whole_number(workers, "workers", 1, MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
