"""`sweep`: runs a kernel over many tilings, shapes and GPUs."""

from xesim.runtime.sweep.driver import sweep
from xesim.runtime.sweep.table import Sweep, SweepRow

__all__ = ["Sweep", "SweepRow", "sweep"]
