"""The layer norms in plain numpy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..host import Array, widened


def layer_norm_reference(
    x: Any,
    gamma: Any,
    beta: Any,
    *,
    epsilon: float = 1e-5,
    bias: Any = None,
    residual: Any = None,
    mask: Any = None,
    dropout_prob: float = 0.0,
) -> Array:
    """What `layer_norm` should give, in fp64. With a bias, `mask` drops before the norm, and otherwise after it."""

    def dropout(values: Array) -> Array:
        return values if mask is None else np.where(mask, 0, values / (1 - dropout_prob))

    values = widened(x)
    if bias is not None:
        values = (dropout(values + widened(bias)) if dropout_prob else values + widened(bias)) + widened(residual)
    deviation = values - values.mean(-1, keepdims=True)
    result: Array = deviation / np.sqrt(values.var(-1, keepdims=True) + epsilon) * widened(gamma) + widened(beta)
    return result if bias is not None else dropout(result)


def layer_norm_backward_reference(dy: Any, x: Any, gamma: Any, *, epsilon: float = 1e-5) -> tuple[Array, Array, Array]:
    """What `layer_norm_backward` should give, in fp64: dx, dgamma and dbeta."""
    gradient, values = widened(dy), widened(x)
    rs = 1 / np.sqrt(values.var(-1, keepdims=True) + epsilon)
    n, g = (values - values.mean(-1, keepdims=True)) * rs, gradient * widened(gamma)
    dx = rs * (g - g.mean(-1, keepdims=True) - n * (g * n).mean(-1, keepdims=True))
    rows = tuple(range(values.ndim - 1))
    return dx, (gradient * n).sum(rows), gradient.sum(rows)


def vectorized_layer_norm_reference(
    src: Any,
    *,
    scale: Any = 1.0,
    shift: Any = 0.0,
    mean: Any = None,
    variance: Any = None,
    skip_mean: bool = False,
    epsilon: float = 1e-5,
    src_scale: float = 1.0,
    dst_scale: float = 1.0,
) -> tuple[Array, Array, Array]:
    """What `vectorized_layer_norm` should give, in fp64: dst, mean and variance. Statistics that are given are used."""
    values = widened(src)
    means = np.zeros(values.shape[:-1]) if skip_mean else values.mean(-1) if mean is None else widened(mean)
    deviation = values - means[..., None]
    variances = (deviation**2).mean(-1) if variance is None else widened(variance)
    y = deviation / np.sqrt(variances[..., None] + epsilon) * widened(scale) + widened(shift)
    return y * src_scale / dst_scale, means, variances
