"""Kernels written with xesim's public API, to use and to learn from.

Each host function takes arrays, picks a sound tiling unless it is given one, passes its other options to
`xesim.launch`, and returns the `Run`.
"""

from .copying import copy
from .norm.forward import layer_norm
from .norm.reference import layer_norm_reference
from .norm.tiling import LayerNormTiling

__all__ = ["LayerNormTiling", "copy", "layer_norm", "layer_norm_reference"]
