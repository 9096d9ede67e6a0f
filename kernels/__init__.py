"""Kernels written with xesim's public API, to use and to learn from.

Each host function takes arrays, picks a sound tiling unless it is given one, passes its other options to
`xesim.launch`, and returns the `Run`. Each has a numpy reference. Their parts can be called from your own kernels.
"""

from .copying import copy
from .matmul.dense import gemm, gemm_reference
from .matmul.epilogues import BiasAdd, EpilogueOp, Gelu, Relu, ResidualAdd, Scale, store_product
from .matmul.group import GroupGemm
from .matmul.int4 import gemm_int4, gemm_int4_reference, pack_int4
from .matmul.tiling import GemmTiling
from .matrices import Matrix
from .norm.forward import layer_norm
from .norm.reference import layer_norm_reference
from .norm.tiling import LayerNormTiling
from .rows import Rows

__all__ = [
    "BiasAdd",
    "EpilogueOp",
    "Gelu",
    "GemmTiling",
    "GroupGemm",
    "LayerNormTiling",
    "Matrix",
    "Relu",
    "ResidualAdd",
    "Rows",
    "Scale",
    "copy",
    "gemm",
    "gemm_int4",
    "gemm_int4_reference",
    "gemm_reference",
    "layer_norm",
    "layer_norm_reference",
    "pack_int4",
    "store_product",
]
