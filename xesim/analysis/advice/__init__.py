"""Works out where a barrier would mend a race within a work-group."""

from xesim.analysis.advice.compiled import advise_compiled_barrier, advise_fence
from xesim.analysis.advice.words import advise_barrier

__all__ = ["advise_barrier", "advise_compiled_barrier", "advise_fence"]
