"""Where two arrays differ, and what kind of mistake would do that."""

from xesim.analysis.compare.comparison import Comparison, compare
from xesim.analysis.compare.culprits import Culprit
from xesim.analysis.compare.damage import Pattern

__all__ = ["Comparison", "Culprit", "Pattern", "compare"]
