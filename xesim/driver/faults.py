"""Runs a launch, and puts its findings about memory in terms of the program's allocations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from xesim.driver.allocations import NEAR_BYTES
from xesim.driver.launches import Launch, Pointer, Region, run_in_place
from xesim.hardware.findings import Finding
from xesim.hardware.rules import RULES, get_rule
from xesim.runtime.run import Run

_OUTSIDE = "global-out-of-bounds"
_ABOUT_ALLOCATIONS = _OUTSIDE, "surface-exceeds-buffer", "global-uninitialized-read"
_REACH_BYTES = 1 << 34
"""How far from a pointer an access may be, and still be taken to have come from it."""


def run_launch(launch: Launch, *, allow: Iterable[str] = (), **options: Any) -> Run:
    """The engine knows only that an access is outside every buffer, and not what else is at its address."""
    allowed = {get_rule(each).id for each in ([allow] if isinstance(allow, str) else allow)}
    run, regions = run_in_place(launch, allow=allowed - {_OUTSIDE}, **options)
    findings = (_explain(launch, regions, each) for each in run.findings)
    run.findings = [each for each in findings if each.rule not in allowed]
    if options.get("check") == "off":  # nothing has followed its stores
        assert run.program is not None
        for region in filter(None, (regions.get(each.name) for each in run.program.written)):
            if region.unwritten is not None:
                region.unwritten.fill(0)
    return run


def _explain(launch: Launch, regions: Mapping[str, Region], finding: Finding) -> Finding:
    if finding.buffer and finding.buffer in regions and finding.rule in _ABOUT_ALLOCATIONS:
        region = regions[finding.buffer]
        return attrs.evolve(finding, message=f"{finding.message}. {_introduce(launch, finding.buffer, region)}")
    if finding.rule != _OUTSIDE or finding.address is None:
        return finding
    address, access = finding.address, finding.message.partition(" address ")[0]
    nearest = min(launch.regions, key=lambda each: _distance(each, address), default=None)
    if nearest and _distance(nearest, address) < NEAR_BYTES:
        pointer = _source_of(launch, address, nearest.address - NEAR_BYTES, nearest.address + nearest.nbytes)
        through = f"through {pointer.name}" if pointer else f"through a pointer in {nearest.via}"
        what = f"{access} {through}, at byte {address - nearest.address:,} of {nearest}"
        rule, what = ("use-after-free", f"{what} that was freed") if nearest.data is None else (_OUTSIDE, what)
        message = ". ".join(filter(None, [what, nearest.find_history()]))
    elif spans := [each for each in launch.find_host_memory() if each[0] <= address < each[1]]:
        rule, pointer = "host-pointer", _source_of(launch, address, *spans[0])
        through = f"through {pointer.name}, which points" if pointer else "through a pointer"
        message = f"{access} {through} to the host's own memory, at {address:#x}"
    else:
        return finding
    name = pointer.name if pointer else None
    return attrs.evolve(finding, rule=rule, message=message, hint=RULES[rule].hint, buffer=name)


def _distance(region: Region, address: int) -> int:
    return max(region.address - address, address - region.address - region.nbytes, 0)


def _source_of(launch: Launch, address: int, start: int, end: int) -> Pointer | None:
    """Of the arguments that point from `start` to `end`, the nearest below the address, or else the nearest above."""
    pointers = [each for each in launch.pointers if start <= each.address <= end]
    near = [each for each in pointers if abs(address - each.address) < _REACH_BYTES]
    return min(near, key=lambda each: (each.address > address, abs(address - each.address)), default=None)


def _introduce(launch: Launch, name: str, region: Region) -> str:
    inside = [each for each in launch.pointers if 0 < each.address - region.address <= region.nbytes]
    sentence = f"{name} is {region}"
    if name.startswith("via("):
        sentence += f", which the kernel reaches through {region.via}"
    elif inside:
        sentence += ", and " + ", ".join(
            f"{each.name} points to its byte {each.address - region.address:,}" for each in inside
        )
    return ". ".join(filter(None, [sentence, region.find_history()]))
