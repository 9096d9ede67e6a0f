"""A program's steps in memory, and the quicker copies of them that it earns by running for long."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xesim.engine.assembly.loops import FUEL_OF_A_STEP
from xesim.engine.bodies import jit
from xesim.engine.bodies.stretch import Assignment, Stretch
from xesim.engine.memory import address_of
from xesim.engine.vm import steps
from xesim.hardware.dtypes import Array

COMPILE_FUEL = 400_000
"""About what it takes to compile one short step. Code is compiled once it has run for as long as that would take."""
_PATIENCE_WITH_COMPILED = 20
"""Such a kernel gains only a tenth, and its fuel counts much code that its threads skip."""


class ShortSteps(NamedTuple):
    """Steps in a row that no jump leads into, as the words from `start` up to `end`."""

    start: int
    end: int
    assignments: list[Assignment]


class Tiers:
    """All copies have every step in the same place, and a thread stays in the one that it started in.

    `loops` are ranges of words. All the fuel counts for the steps inside them. A step outside runs once in a thread,
    so it is compiled only after very many threads, however long each has run.
    """

    def __init__(
        self, words: Array, short_steps: list[ShortSteps], loops: Sequence[range], *, is_compiled: bool
    ) -> None:
        self._copies = [words]
        self._looped: list[ShortSteps] = []
        self._straight: list[ShortSteps] = []
        for each in short_steps:
            if len(each.assignments) > 1:
                (self._looped if any(each.start in loop for loop in loops) else self._straight).append(each)
        price = COMPILE_FUEL * (_PATIENCE_WITH_COMPILED if is_compiled else 1)
        self._fuel_to_earn = price * sum(len(each.assignments) for each in self._looped)
        self._threads_to_earn = price // FUEL_OF_A_STEP
        self._entry = address_of(words)

    def note_spent(self, fuel: int, threads: int) -> None:
        self._fuel_to_earn -= fuel
        self._threads_to_earn -= threads

    def find_entry(self) -> int:
        """Where threads are to start now."""
        earned: list[ShortSteps] = []
        if self._fuel_to_earn <= 0 and self._looped:
            earned, self._looped = self._looped, []
        if self._threads_to_earn <= 0 and self._straight:
            earned, self._straight = earned + self._straight, []
        if earned:
            self._compile(earned)
        return self._entry

    def _compile(self, short_steps: list[ShortSteps]) -> None:
        stretches = [Stretch(tuple(each.assignments)) for each in short_steps]
        addresses, words = jit.addresses_of(stretches), self._copies[-1].copy()
        for (start, end, _), stretch in zip(short_steps, stretches, strict=True):
            step = steps.Evaluate.at(address_of(words[start:]))
            step.opcode, step.length, step.body = steps.EVALUATE, words[start:end].nbytes, addresses[stretch]
        self._copies.append(words)
        self._entry = address_of(words)

    def offset_of(self, pc: int) -> int:
        """Of a step in any copy, in bytes. A thread that has not started is at the first."""
        offsets = (pc - address_of(each) for each in self._copies)
        return next((each for each in offsets if 0 <= each < self._copies[0].nbytes), 0)
