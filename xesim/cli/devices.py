"""`xesim devices`: what a launch can run on, and what is missing for more."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from xesim.device.discovery import survey
from xesim.device.info import DeviceInfo
from xesim.device.sycl.discovery import GPU_ADVICE


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    add_parser("devices", help="list the devices that kernels can run on, and say what is missing").set_defaults(
        run=run
    )


def run(_: argparse.Namespace) -> int:
    found, missing = survey()
    rows = {"sim": "the simulator"} | {each.selector: _describe(each) for each in found}
    for selector, text in rows.items():
        print(f"{selector:<{max(map(len, rows))}}  {text}")
    if any(each.is_simulated for each in found):
        print("\nThe GPU of `xesim exec` is simulated. Its results are xesim's own, and its times mean nothing.")
    elif not any(each.kind == "gpu" for each in found):
        print("\nNo GPU was found.", *(f"{each[0].upper()}{each[1:]}." for each in missing), GPU_ADVICE, sep="\n- ")
    return 0


def _describe(device: DeviceInfo) -> str:
    if not device.max_threads:
        return f"{device.name}: unusable, since it has no sub-groups of 16"
    limits = f"{device.slm_bytes // 1024} KiB of SLM, {device.max_threads} threads in a work-group"
    return f"{device.name}: driver {device.driver}, {limits}, {'with' if device.has_fp64 else 'no'} fp64"
