"""The layer norm in plain numpy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..host import Array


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

    def wide(array: Any) -> Array:
        return np.asarray(array).astype(np.float64)

    def dropout(values: Array) -> Array:
        return values if mask is None else np.where(mask, 0, values / (1 - dropout_prob))

    values = wide(x)
    if bias is not None:
        values = (dropout(values + wide(bias)) if dropout_prob else values + wide(bias)) + wide(residual)
    deviation = values - values.mean(-1, keepdims=True)
    result: Array = deviation / np.sqrt(values.var(-1, keepdims=True) + epsilon) * wide(gamma) + wide(beta)
    return result if bias is not None else dropout(result)
