"""`xesim demo`: the fused layer norm, checked against numpy."""

from __future__ import annotations

import argparse
import functools

import numpy as np

from xesim import kernels
from xesim.cli.options import AddParser, Status

_ROWS, _COLUMNS = 4096, 1024
_DROPOUT_PROB = 0.1
_TOLERANCE = 2.0**-10
"""One unit in fp16's last place, as a fraction of the value. Rounding the result accounts for half of it."""


def register(add_parser: AddParser) -> None:
    add_parser("demo", help="run bias + dropout + residual + layer norm, and compare with numpy").set_defaults(run=run)


def run(_: argparse.Namespace) -> int:
    random = np.random.default_rng(0)
    x, residual = random.standard_normal((2, _ROWS, _COLUMNS), np.float32).astype(np.float16)
    gamma, beta, bias = random.standard_normal((3, _COLUMNS), np.float32).astype(np.float16)
    out, mask = np.empty_like(x), np.empty(x.shape, np.uint8)
    shared = {"bias": bias, "residual": residual, "mask": mask, "dropout_prob": _DROPOUT_PROB}

    launch = functools.partial(kernels.layer_norm, x, gamma, beta, out, fused="bias_rng_dropout_resAdd_ln", **shared)
    first, again = launch(), launch()
    expected = kernels.layer_norm_reference(x, gamma, beta, **shared)
    error = np.abs(out - expected)
    agrees = bool((error <= _TOLERANCE * np.maximum(np.abs(expected), 1)).all())

    print(f"bias + dropout + residual + layer norm, {_ROWS} x {_COLUMNS} fp16")
    print(f"largest error against numpy: {error.max():.2e} ({'within' if agrees else 'BEYOND'} fp16's rounding)")
    print(f"dropped: {mask.mean():.2%} of the elements, for a probability of {_DROPOUT_PROB:.0%}")
    print(f"findings: {len(again.findings)}")
    print("messages:")
    for kind, count in again.messages.counts().items():
        print(f"  {kind:<16}{count:>8,}")
    print(f"time on this CPU: {again.seconds:.3f} s ({first.seconds:.2f} s for the first launch, which prepares it)")
    return Status.ok if agrees else Status.wrong
