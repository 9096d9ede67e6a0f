"""One small case of every library kernel and variant, for whatever must hold for all of them.

    for case in CASES:
        call = case.make()  # fresh arrays, with the same contents each time
        run = call(arch="bmg")  # or call.function(*call.args, **call.kwargs, **options)
        call.outputs  # the arrays that it wrote, by name

Each case is one launch, after one that zeroes `out` for split-K, and leaves a tail wherever its kernel allows one.
"""

from collections.abc import Callable

import attrs
import numpy as np

import xesim as xe
from tests.kernels.data import ARCHS, blank, random
from xesim import kernels


@attrs.frozen
class Call:
    function: Callable
    args: tuple
    kwargs: dict
    outputs: dict

    def __call__(self, **options):
        return self.function(*self.args, **self.kwargs, **options)


@attrs.frozen
class Case:
    name: str
    _build: Callable
    archs: tuple = ARCHS
    """The GPUs that it claims."""

    def make(self):
        return self._build(np.random.default_rng(0))

    def __str__(self):
        return self.name


def _copy(rng, shape, step=1):
    src, dst = random(rng, (shape[0], shape[1] * step), xe.fp16)[:, ::step], blank(shape, xe.fp16)
    return Call(kernels.copy, (src, dst), {}, {"dst": dst})


def _gemm(rng, dtype, shape=(24, 48, 80), orders="CC", fused=False, **kwargs):
    m, n, k = shape
    a, b = random(rng, (m, k), dtype, orders[0]), random(rng, (k, n), dtype, orders[1])
    out = blank((m, n), dtype if fused else xe.fp32 if dtype.is_float else xe.int32)
    if fused:
        bias, residual = random(rng, n, dtype), random(rng, (m, n), dtype)
        kwargs["epilogue"] = [kernels.BiasAdd(bias), kernels.Gelu(), kernels.ResidualAdd(residual), kernels.Relu()]
    return Call(kernels.gemm, (a, b, out), kwargs, {"out": out})


def _gemm_int4(rng):
    a, packed, scales = random(rng, (12, 64), xe.fp16), random(rng, (64, 80), xe.uint8), random(rng, (2, 160), xe.fp16)
    out, zero_points = blank((12, 160), xe.fp32), rng.integers(0, 16, (2, 160), np.uint8)
    return Call(kernels.gemm_int4, (a, packed, scales, out), {"zero_points": zero_points}, {"out": out})


def _gemm_checkpoint(rng, function, shape, **kwargs):
    a, scales, out = random(rng, (5, 48), xe.fp16), random(rng, (2, 16), xe.fp16), blank((5, 16), xe.fp32)
    words = random(rng, shape, xe.int32), random(rng, (2, 2), xe.int32)
    return Call(getattr(kernels, function), (a, *words, scales, out), kwargs, {"out": out})


def _gemm_fp8(rng):
    a, b, out = random(rng, (7, 80), xe.e4m3), random(rng, (80, 16), xe.e5m2, "F"), blank((7, 16), xe.fp32)
    return Call(kernels.gemm_fp8, (a, b, out), {"a_scale": random(rng, 7, xe.fp32), "b_scale": 0.5}, {"out": out})


def _gemm_mx(rng):
    a, b, out = random(rng, (7, 80), xe.uint8), random(rng, (80, 16), xe.uint8, "F"), blank((7, 16), xe.fp32)
    a_scales, b_scales = (rng.integers(120, 130, shape, np.uint8) for shape in ((7, 5), (5, 16)))
    return Call(kernels.gemm_mx, (a, a_scales, b, b_scales, out), {}, {"out": out})


def _grouped_gemm(rng):
    shapes = (19, 32, 40), (0, 32, 32), (5, 80, 32)
    a, b = [random(rng, (m, k), xe.fp16) for m, _, k in shapes], [random(rng, (k, n), xe.fp16) for _, n, k in shapes]
    out = [blank((m, n), xe.fp32) for m, n, _ in shapes]
    return Call(kernels.grouped_gemm, (a, b, out), {"tiling": _SMALL}, {"out[0]": out[0], "out[2]": out[2]})


def _transpose(rng, shape, **kwargs):
    src, dst = random(rng, shape, xe.fp16), blank(shape[::-1], xe.fp16)
    return Call(kernels.transpose, (src, dst), kwargs, {"dst": dst})


def _softmax(rng, shape):
    x, out = random(rng, shape, xe.fp16), blank(shape, xe.fp32)
    return Call(kernels.softmax, (x, out), {}, {"out": out})


def _row_reduce(rng, op, axis):
    x, out = random(rng, (7, 160), xe.bf16), blank(7 if axis else 160, xe.fp32)
    return Call(kernels.row_reduce, (x, out), {"op": op, "axis": axis}, {"out": out})


def _reduce_whole(rng):
    x, out = random(rng, (23, 160), xe.bf16), blank(1, xe.fp32)
    return Call(kernels.row_reduce, (x, out), {"axis": None, "chunk_size": 64}, {"out": out})


def _layer_norm(rng, shape=(6, 256), fused="none", **kwargs):
    x, gamma, beta = (random(rng, size, xe.fp16) for size in (shape, shape[1], shape[1]))
    outputs = {"mu": blank(shape[0], xe.fp32), "rs": blank(shape[0], xe.fp32)}
    if fused.startswith("bias"):
        kwargs |= {"bias": random(rng, shape[1], xe.fp16), "residual": random(rng, shape, xe.fp16)}
        outputs["bias_dropout_res"] = blank(shape, xe.fp16)
    if fused != "none":
        kwargs["dropout_prob"] = 0.25
        (outputs if "rng" in fused else kwargs)["mask"] = (rng.random(shape) < 0.25).astype(np.uint8)
    out = blank(shape, xe.fp16)
    return Call(
        kernels.layer_norm, (x, gamma, beta, out), {"fused": fused, **kwargs, **outputs}, {"out": out, **outputs}
    )


def _layer_norm_backward(rng, shape):
    dy, x, gamma = (random(rng, size, xe.fp16) for size in (shape, shape, shape[1]))
    mu, rs = x.mean(1, np.float32), 1 / x.std(1, np.float32)
    outputs = {"dx": blank(shape, xe.fp16), "dgamma": blank(shape[1], xe.fp32), "dbeta": blank(shape[1], xe.fp32)}
    return Call(kernels.layer_norm_backward, (dy, x, gamma, mu, rs, *outputs.values()), {}, outputs)


def _vectorized(rng, dtype, **kwargs):
    src, dst = random(rng, (3, 160), dtype), blank((3, 160), dtype)
    stats = {"variance": blank(3, xe.fp32)} | ({} if kwargs.get("skip_mean") else {"mean": blank(3, xe.fp32)})
    kwargs |= {"scale": random(rng, 160, xe.fp32), "shift": random(rng, 160, xe.fp32), **stats}
    return Call(kernels.vectorized_layer_norm, (src, dst), kwargs, {"dst": dst, **stats})


def _attention(rng, head_size, batches=1, **kwargs):
    q, k, v = (random(rng, (batches, 2, length, head_size), xe.fp16) for length in (18, 38, 38))
    out = blank(q.shape, xe.fp16)
    return Call(kernels.attention, (q, k, v, out), kwargs, {"out": out})


def _paged_attention(rng):
    q, k, v = random(rng, (2, 3, 64), xe.fp16), *(random(rng, (4, 16, 1, 64), xe.e4m3) for _ in "kv")
    out, paging = blank(q.shape, xe.fp16), ([[3, 0], [1, -1]], [27, 5])
    return Call(kernels.paged_attention, (q, k, v, *paging, out), {"k_scale": 0.5, "v_scale": 2.0}, {"out": out})


def _dropout_randval(rng):
    out = blank((2, 37, 80), xe.uint8)
    return Call(kernels.dropout_randval, (out,), {"batch": 1, "seed": 2**40 + 3, "offset": 2**32 - 150}, {"out": out})


def _gru(rng):
    x, h0, out = random(rng, (2, 11, 48), xe.bf16), random(rng, (1, 11, 40), xe.bf16), blank((1, 2, 11, 40), xe.bf16)
    w_input, w_hidden = ([random(rng, (3, rows, 40), xe.bf16) / 8] for rows in (48, 40))
    return Call(kernels.gru, (x, h0, w_input, w_hidden, out), {}, {"out": out})


def _case(name, build, *args, archs=ARCHS, **kwargs):
    return Case(name, lambda rng: build(rng, *args, **kwargs), archs)


_XE_HPC_AND_LATER = ("pvc", "bmg")
_SYNCED = kernels.GemmTiling(wg_tile_m=32, wg_tile_n=64, sg_tile_m=16, sg_tile_n=32, k_stride=16, sync_period=2)
_SMALL = kernels.GemmTiling(wg_tile_m=16, wg_tile_n=64, sg_tile_m=8, sg_tile_n=32, k_stride=16)
_SHARED_ROWS = kernels.LayerNormTiling(wg_tile_n=256, wg_tile_m=2, sg_tile_n=64, chunk_size=32)

CASES = [
    _case("copy", _copy, (20, 72)),
    _case("copy-unaligned", _copy, (11, 37)),
    _case("copy-strided", _copy, (5, 21), 2),
    _case("gemm-fp16", _gemm, xe.fp16, (40, 80, 72)),
    _case("gemm-bf16", _gemm, xe.bf16, (40, 80, 72)),
    _case("gemm-col-major", _gemm, xe.bf16, (40, 48, 72), "FF"),
    _case("gemm-int8", _gemm, xe.int8, (24, 80, 96)),
    _case("gemm-fp32", _gemm, xe.fp32, (24, 48, 40)),
    _case("gemm-tf32", _gemm, xe.fp32, (24, 48, 40), tf32=True, archs=_XE_HPC_AND_LATER),
    _case("gemm-unaligned", _gemm, xe.fp16, (19, 37, 23)),
    _case("gemm-epilogues", _gemm, xe.fp16, fused=True),
    _case("gemm-synced", _gemm, xe.bf16, tiling=_SYNCED, archs=_XE_HPC_AND_LATER),
    _case("gemm-slm", _gemm, xe.fp16, through_slm=True),
    _case("gemm-split-k", _gemm, xe.fp16, split_k=2),
    _case("gemm-stream-k", _gemm, xe.fp16, (24, 48, 40), tiling=_SMALL, stream_k=3),
    _case("gemm-int4", _gemm_int4),
    _case("gemm-gptq", _gemm_checkpoint, "gemm_gptq", (6, 16), g_idx=np.arange(48) % 2),
    _case("gemm-awq", _gemm_checkpoint, "gemm_awq", (48, 2), group_size=32),
    _case("gemm-fp8", _gemm_fp8),
    _case("gemm-mx", _gemm_mx),
    _case("grouped-gemm", _grouped_gemm),
    _case("transpose", _transpose, (40, 72)),
    _case("transpose-unaligned", _transpose, (19, 37)),
    _case("transpose-slm", _transpose, (40, 72), through_slm=True),
    _case("softmax", _softmax, (3, 160)),
    _case("softmax-ragged", _softmax, (3, 211)),
    _case("row-reduce", _row_reduce, "max", -1),
    _case("row-reduce-down", _row_reduce, "sum", 0),
    _case("row-reduce-whole", _reduce_whole),
    _case("layer-norm", _layer_norm),
    _case("layer-norm-ragged", _layer_norm, (5, 77)),
    _case("layer-norm-shared-rows", _layer_norm, tiling=_SHARED_ROWS, archs=_XE_HPC_AND_LATER),
    *(
        _case(f"layer-norm-{kind}", _layer_norm, fused=kind)
        for kind in ("bias_dropout_resAdd_ln", "bias_rng_dropout_resAdd_ln", "ln_dropout", "ln_rng_dropout")
    ),
    _case("layer-norm-backward", _layer_norm_backward, (5, 160)),
    _case("vectorized-layer-norm", _vectorized, xe.bf16),
    _case("vectorized-rms-int8", _vectorized, xe.int8, skip_mean=True, src_scale=16, dst_scale=0.5),
    _case("attention", _attention, 64),
    _case("attention-causal-ragged", _attention, 80, 2, causal=True, q_lengths=[18, 5], kv_lengths=[33, 7]),
    _case("attention-128", _attention, 128),
    _case("attention-256", _attention, 256),
    _case("attention-dropout", _attention, 32, dropout_prob=0.25, seed=7),
    _case("paged-attention", _paged_attention),
    _case("dropout-randval", _dropout_randval),
    _case("gru", _gru),
]
