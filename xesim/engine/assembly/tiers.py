"""A program's steps in memory, and the quicker copy of them that it earns by running for long."""

from __future__ import annotations

from typing import NamedTuple

from xesim.engine.bodies import jit
from xesim.engine.bodies.stretch import Assignment, Stretch
from xesim.engine.memory import address_of
from xesim.engine.vm import steps
from xesim.hardware.dtypes import Array

COMPILE_FUEL = 400_000
"""About what it takes to compile one short step. Code is compiled once it has run for as long as that would take."""


class ShortSteps(NamedTuple):
    """Steps in a row that no jump leads into, as the words from `start` up to `end`."""

    start: int
    end: int
    assignments: list[Assignment]


class Tiers:
    """Both copies have every step in the same place, and a thread stays in the one that it started in."""

    def __init__(self, words: Array, short_steps: list[ShortSteps]) -> None:
        self._copies = [words]
        self._short_steps = [each for each in short_steps if len(each.assignments) > 1]
        self._fuel_to_earn = COMPILE_FUEL * sum(len(each.assignments) for each in self._short_steps)
        self._entry = address_of(words)

    def note_spent(self, fuel: int) -> None:
        self._fuel_to_earn -= fuel

    def find_entry(self) -> int:
        """Where threads are to start now."""
        if self._fuel_to_earn <= 0 and self._short_steps:
            short_steps, self._short_steps = self._short_steps, []
            self._compile(short_steps)
        return self._entry

    def _compile(self, short_steps: list[ShortSteps]) -> None:
        stretches = [Stretch(tuple(each.assignments)) for each in short_steps]
        addresses, words = jit.addresses_of(stretches), self._copies[0].copy()
        for (start, end, _), stretch in zip(short_steps, stretches, strict=True):
            step = steps.Evaluate.at(address_of(words[start:]))
            step.opcode, step.length, step.body = steps.EVALUATE, words[start:end].nbytes, addresses[stretch]
        self._copies.append(words)
        self._entry = address_of(words)

    def offset_of(self, pc: int) -> int:
        """Of a step in either copy, in bytes. A thread that has not started is at the first."""
        offsets = (pc - address_of(each) for each in self._copies)
        return next((each for each in offsets if 0 <= each < self._copies[0].nbytes), 0)
