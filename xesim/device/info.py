"""What is known of a device."""

from __future__ import annotations

import attrs

SIMULATED = "(simulated by xesim)"
"""The end of the name of the GPU that `xesim exec` gives a program."""


@attrs.frozen(kw_only=True)
class DeviceInfo:
    """A device that was found. Give its `selector` to `launch` as `device`.

    Attributes:
        name, driver: As the driver reports them.
        slm_bytes: The most that a work-group may have.
        has_fp64: Whether it computes in fp64.
    """

    selector: str
    name: str
    kind: str
    """"gpu", "cpu" or "accelerator"."""
    driver: str
    slm_bytes: int
    max_threads: int
    """In a work-group. It is 0 for a device with no sub-groups of 16, which can run nothing."""
    has_fp64: bool

    @property
    def is_simulated(self) -> bool:
        """Whether it is the GPU of `xesim exec`, whose results and times are xesim's own and not hardware's."""
        return self.name.endswith(SIMULATED)

    def __str__(self) -> str:
        return f"{self.name} ({self.selector})"
