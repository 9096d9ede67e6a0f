"""Kernels written with xesim's public API, to use and to learn from.

Each host function takes arrays, picks a sound tiling unless it is given one, passes its other options to
`xesim.launch`, and returns the `Run`. Each has a numpy reference. Their parts can be called from your own kernels.
"""

from .copying import copy
from .flash.forward import attention, attention_reference
from .flash.kernel import AttentionTiling
from .flash.paged import paged_attention, paged_attention_reference
from .flash.randval import RandomBytes, dropout_randval, dropout_randval_reference
from .matmul.checkpoints import gemm_awq, gemm_awq_reference, gemm_gptq, gemm_gptq_reference
from .matmul.dense import gemm, gemm_reference
from .matmul.epilogues import BiasAdd, EpilogueOp, Gelu, Relu, ResidualAdd, Scale, store_product
from .matmul.fp8 import gemm_fp8, gemm_fp8_reference
from .matmul.group import GroupGemm
from .matmul.grouped import grouped_gemm, grouped_gemm_reference
from .matmul.int4 import gemm_int4, gemm_int4_reference, pack_int4
from .matmul.mx import gemm_mx, gemm_mx_reference
from .matmul.tiling import GemmTiling
from .matrices import Matrix
from .norm.backward import layer_norm_backward
from .norm.forward import layer_norm
from .norm.reference import layer_norm_backward_reference, layer_norm_reference, vectorized_layer_norm_reference
from .norm.tiling import LayerNormTiling
from .norm.vectorized import vectorized_layer_norm
from .recurrent import gru, gru_reference
from .reduction import group_reduce, row_reduce, row_reduce_reference
from .rows import Rows
from .softmaxing import softmax, softmax_reference
from .transposing import transpose, transpose_reference

__all__ = [
    "AttentionTiling",
    "BiasAdd",
    "EpilogueOp",
    "Gelu",
    "GemmTiling",
    "GroupGemm",
    "LayerNormTiling",
    "Matrix",
    "RandomBytes",
    "Relu",
    "ResidualAdd",
    "Rows",
    "Scale",
    "attention",
    "attention_reference",
    "copy",
    "dropout_randval",
    "dropout_randval_reference",
    "gemm",
    "gemm_awq",
    "gemm_awq_reference",
    "gemm_fp8",
    "gemm_fp8_reference",
    "gemm_gptq",
    "gemm_gptq_reference",
    "gemm_int4",
    "gemm_int4_reference",
    "gemm_mx",
    "gemm_mx_reference",
    "gemm_reference",
    "group_reduce",
    "grouped_gemm",
    "grouped_gemm_reference",
    "gru",
    "gru_reference",
    "layer_norm",
    "layer_norm_backward",
    "layer_norm_backward_reference",
    "layer_norm_reference",
    "pack_int4",
    "paged_attention",
    "paged_attention_reference",
    "row_reduce",
    "row_reduce_reference",
    "softmax",
    "softmax_reference",
    "store_product",
    "transpose",
    "transpose_reference",
    "vectorized_layer_norm",
    "vectorized_layer_norm_reference",
]
