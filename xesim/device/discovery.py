"""Finds devices of every make."""

from __future__ import annotations

from typing import Any

from xesim.device.protocol import Device
from xesim.device.sycl import discovery as sycl
from xesim.device.sycl.device import SyclDevice


def find_device(wanted: Any, homes: dict[str, Any], *, timed: bool = False) -> Device:
    """The device for `launch`'s option. `homes` says where each argument that is already on a device lies."""
    queue = sycl.find_queue(wanted, homes)
    return SyclDevice(sycl.with_profiling(queue) if timed else queue)
