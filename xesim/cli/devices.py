"""`xesim devices`: what a launch can run on, and what is missing for more."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from xesim.device.errors import DeviceError
from xesim.device.info import DeviceInfo
from xesim.device.sycl.discovery import GPU_ADVICE, devices


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    add_parser("devices", help="list the devices that kernels can run on, and say what is missing").set_defaults(
        run=run
    )


def run(_: argparse.Namespace) -> int:
    try:
        found, missing = devices(), ""
    except DeviceError as error:
        found, missing = [], f"No SYCL device can be used: {error}."
    rows = {"sim": "the simulator"} | {each.selector: _describe(each) for each in found}
    for selector, text in rows.items():
        print(f"{selector:<{max(map(len, rows))}}  {text}")
    if not any(each.kind == "gpu" for each in found):
        print(f"\n{missing or 'No GPU was found.'}\n{GPU_ADVICE}")
    return 0


def _describe(device: DeviceInfo) -> str:
    if not device.max_threads:
        return f"{device.name}: unusable, since it has no sub-groups of 16"
    limits = f"{device.slm_bytes // 1024} KiB of SLM, {device.max_threads} threads in a work-group"
    return f"{device.name}: driver {device.driver}, {limits}, {'with' if device.has_fp64 else 'no'} fp64"
