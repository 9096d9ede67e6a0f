"""Runs the self-test's checks, and writes its report."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence

import attrs

import xesim as xe
from xesim.cli.options import AddParser, Status
from xesim.cli.selftest.checks import Check, all_checks
from xesim.device.discovery import find_device
from xesim.device.protocol import refuse_native
from xesim.device.routes import Routes
from xesim.device.sycl.device import SyclDevice
from xesim.runtime.options import LOWERINGS

_PACKAGES = ("xesim", "numba", "llvmlite", "numpy", "numba-dpex", "dpctl", "dpcpp-cpp-rt", "numba-cuda")


def register(add_parser: AddParser) -> None:
    parser = add_parser("selftest", help="try legal messages of every kind on a device, against the simulator")
    parser.add_argument("--device", default="gpu", help="as `xesim devices` lists it (default: gpu)")
    parser.add_argument("--lowering", choices=LOWERINGS, default="auto", help="auto is native on an Intel GPU")
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="run the checks with this in their name; may be repeated"
    )
    parser.set_defaults(run=run)


@attrs.frozen
class _Outcome:
    check: Check
    result: xe.CrossCheck | None
    error: str = ""

    @property
    def verdict(self) -> str:
        return "ERROR" if self.result is None else "ok" if self.result else "WRONG"

    @property
    def routes(self) -> Routes:
        return Routes() if self.result is None else self.result.routes

    def details(self) -> Iterator[str]:
        if self.result is None:
            yield self.error
            return
        for part, output in zip(self.check.parts, self.result.outputs, strict=True):
            if output.wrong:
                yield f"{part}, in {output}"
        yield repr(self.routes)


def run(arguments: argparse.Namespace) -> int:
    if arguments.device == "sim":
        raise ValueError("the self-test compares a device with the simulator; `xesim devices` lists the others")
    device, started = find_device(arguments.device, {}), time.monotonic()
    gpu = device.gpu if isinstance(device, SyclDevice) else None
    is_hardware = isinstance(device, SyclDevice) and device.is_intel_gpu and not device.info.is_simulated
    if gpu is None and arguments.lowering == "native":
        raise refuse_native(device.info)
    arch, lowering = gpu or xe.get_arch("pvc"), "native" if gpu and arguments.lowering != "portable" else "portable"
    checks = _choose(list(all_checks(arch)), arguments.only or [""])
    outcomes: list[_Outcome] = []
    try:
        for number, check in enumerate(checks, 1):
            # The name goes first, so that it is there to read if a driver takes the process down.
            print(f"[{number}/{len(checks)}] {check.name}: ", end="", file=sys.stderr, flush=True)
            outcomes.append(_try(check, device=arguments.device, arch=arch.name, lowering=lowering))
            print(outcomes[-1].verdict, file=sys.stderr)
    finally:
        print(file=sys.stderr)
        print(*_setting(device.info, arch, lowering, is_hardware=is_hardware), sep="\n")
        print(*_results(outcomes, len(checks), time.monotonic() - started, is_hardware=is_hardware), sep="\n")
    return Status.ok if all(each.result for each in outcomes) else Status.wrong


def _choose(checks: Sequence[Check], texts: Sequence[str]) -> list[Check]:
    for text in texts:
        if not any(text.lower() in each.name.lower() for each in checks):
            raise ValueError(f"no check has {text!r} in its name; try 1D, 2D, gather, atomics, DPAS or library")
    return [each for each in checks if any(text.lower() in each.name.lower() for text in texts)]


def _try(check: Check, **options: str) -> _Outcome:
    try:
        return _Outcome(check, xe.cross_check(check.function, *check.args, **check.options, **options))  # type: ignore[arg-type]
    except Exception as error:  # whatever a driver does to one check, the others are still worth having
        return _Outcome(
            check, None, f"{type(error).__name__}: {error}" + f": {error.__cause__}" * (error.__cause__ is not None)
        )


def _setting(info: xe.DeviceInfo, arch: xe.Arch, lowering: str, *, is_hardware: bool) -> Iterator[str]:
    installed = {each.name.replace("_", "-"): each.version for each in importlib.metadata.distributions()}
    yield "xesim selftest"
    yield f"  device    {info}, driver {info.driver}"
    yield f"  lowering  {lowering}, with the messages that are legal on {arch}"
    yield f"  system    {platform.platform()}, Python {platform.python_version()}"
    yield f"  packages  {', '.join(f'{name} {installed[name]}' for name in _PACKAGES if name in installed)}"
    if info.is_simulated:
        yield "This GPU is simulated, so the results say nothing of Intel's hardware, and times mean nothing."
    elif not is_hardware:
        yield "This is no Intel GPU, so the results say nothing of Intel's hardware."


def _results(outcomes: Sequence[_Outcome], planned: int, seconds: float, *, is_hardware: bool) -> Iterator[str]:
    width = max((len(each.check.name) for each in outcomes), default=0)
    yield ""
    for each in outcomes:
        note = ", within tolerance" * bool(each.result and not each.result.is_exact)
        yield f"{each.verdict:<5}  {each.check.name:<{width}}  {each.routes.summary}{note}"
    failed = [each for each in outcomes if not each.result]
    for each in failed:
        yield f"\n{each.verdict}: {each.check.name}"
        yield textwrap.indent("\n".join(each.details()), "  ")
    routes = Routes(route for each in outcomes for route in each.routes)
    builtins = len({name for route in routes for name in route.builtins})
    left = f", {planned - len(outcomes)} not run" * (planned > len(outcomes))
    yield f"\n{len(outcomes) - len(failed)} of {planned} checks agree with the simulator, {len(failed)} failed{left}."
    yield f"In {seconds:.0f} s, their messages and products went {routes.summary}, by {builtins} of Intel's builtins."
    if builtins:
        exact = sum(route.is_native and not route.reason for route in routes)
        worth = "Only those test the model of the hardware" if is_hardware else "No hardware ran them"
        yield f"{exact} went as the one instruction that they stand for. {worth}."
