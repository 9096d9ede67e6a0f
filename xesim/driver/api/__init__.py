"""OpenCL's entry points. Each is a function whose annotations say how to read the program's arguments."""

from xesim.driver.api import buffers, contexts, copies, events, kernels, platform, programs, unsupported, usm, variables
from xesim.driver.api.calls import call
from xesim.driver.api.commands import note_end

__all__ = [
    "buffers",
    "call",
    "contexts",
    "copies",
    "events",
    "kernels",
    "note_end",
    "platform",
    "programs",
    "unsupported",
    "usm",
    "variables",
]
