"""What the runtime asks of a device of any make."""

from __future__ import annotations

from typing import Any, Protocol

from xesim.device.info import DeviceInfo
from xesim.hardware.dtypes import Array
from xesim.ir.program import Program


class Allocation(Protocol):
    """Bytes on a device, starting on a cache line. They are freed with this object."""

    address: int

    def write(self, data: Array) -> None:
        """Copies contiguous bytes to the start."""

    def read(self) -> Array:
        """A copy of all the bytes."""


class Device(Protocol):
    info: DeviceInfo
    lowering: str

    def allocate(self, nbytes: int) -> Allocation:
        """Raises `DeviceError` if there is no room."""

    def build(self, program: Program, threads: int) -> Any:
        """What `run` takes. It refuses what the device cannot run. A program is built once."""

    def run(self, built: Any, table: Array, groups: int, threads: int) -> float | None:
        """Runs to the end. Gives the seconds that the kernel took by the device's clock, if it keeps time."""
