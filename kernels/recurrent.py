"""`gru`: stacked gated recurrent units in one launch, after XeTLA's example of them.

It shows how to build on `GroupGemm`: six products to a step, joined in registers by the gates' arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import xesim as xe

from .host import FLOATS, Array, arch_of, check_apart, checked, elements, groups_for, has_dense_rows, widened
from .matmul.epilogues import store_product
from .matmul.group import GroupGemm
from .matmul.tiling import GemmTiling
from .matrices import Matrix

_GATES = _RESET, _UPDATE, _NEW = range(3)


def _sigmoid(values: xe.Vector) -> xe.Vector:
    result: xe.Vector = 1 / (1 + xe.exp(-values))
    return result


@attrs.frozen
class _Cell:
    """One layer's weights: for each gate, a matrix for the input and one for the state."""

    w_input: Matrix
    w_hidden: Matrix

    def __call__(
        self, item: xe.NdItem, multiply: GroupGemm, source: Matrix, state: Matrix, x: xe.Int, y: xe.Int
    ) -> xe.Tile:
        """This thread's tile of the next state. In this order, no more than two accumulators are ever live."""

        def from_input(gate: int, acc: xe.Tile | None = None) -> xe.Tile:
            return multiply(item, source, self.w_input.at(gate), x, y, acc=acc)

        def from_state(gate: int) -> xe.Tile:
            return multiply(item, state, self.w_hidden.at(gate), x, y)

        acc = from_input(_RESET, from_state(_RESET))
        acc.reg = _sigmoid(acc.reg)
        acc.reg *= from_state(_NEW).reg
        acc.reg = xe.tanh(from_input(_NEW, acc).reg)

        # A loaded vector has rows and columns, so from here on the tiles are read as matrices too.
        update = _sigmoid(from_input(_UPDATE, from_state(_UPDATE)).matrix)
        previous = state.load(acc.tile_size_y, acc.tile_size_x, *multiply.corner(item, x, y))
        acc.matrix = (1 - update) * acc.matrix + update * previous
        return acc


@xe.kernel
def gru_kernel(
    item: xe.NdItem, inputs: Matrix, h0: Matrix, cells: tuple[_Cell, ...], out: Matrix, multiply: GroupGemm, steps: int
) -> None:
    """A work-group owns some rows of the batch through every layer and step, so it never waits for another."""
    y = item.get_group(0) * multiply.tiling.wg_tile_m
    for layer, cell in enumerate(cells):
        for step in range(steps):
            source = inputs.at(step) if layer == 0 else out.at(layer - 1, step)
            state = h0.at(layer) if step == 0 else out.at(layer, step - 1)
            for x in range(0, out.width, multiply.tiling.wg_tile_n):
                acc = cell(item, multiply, source, state, x, y)
                store_product(acc, out.at(layer, step), *multiply.corner(item, x, y))
            xe.barrier()  # next, each thread reads whole rows of this state, which its neighbours wrote


def gru(
    x: Any,
    h0: Any,
    w_input: Sequence[Any],
    w_hidden: Sequence[Any],
    out: Any,
    *,
    tiling: GemmTiling | None = None,
    **options: Any,
) -> xe.Run:
    """Runs layers of gated recurrent units, without biases, over a sequence. All arrays hold one float type.

        r = sigmoid(x @ w_input[0] + h @ w_hidden[0])
        z = sigmoid(x @ w_input[1] + h @ w_hidden[1])
        n = tanh(x @ w_input[2] + r * (h @ w_hidden[2]))
        h = (1 - z) * n + z * h

    Args:
        x: (step, batch, input size). Each later layer takes the states of the one before.
        h0: (layer, batch, hidden size), the first states.
        w_input, w_hidden: For each layer, (3, size of what is multiplied, hidden size).
        out: (layer, step, batch, hidden size). It gets every state.
    """
    inputs = checked(x, "x", None, FLOATS)
    dtype = xe.as_dtype(inputs.dtype)
    first = checked(h0, "h0", None, [dtype])
    if inputs.ndim != 3 or first.ndim != 3 or inputs.shape[1] != first.shape[1]:
        raise ValueError(
            f"x is (step, batch, input size) and h0 (layer, batch, hidden size), not {inputs.shape} and {first.shape}"
        )
    (steps, batch, input_size), (layers, _, hidden) = inputs.shape, first.shape
    if not len(w_input) == len(w_hidden) == layers:
        raise ValueError(f"h0 has {layers} layers, w_input has {len(w_input)} and w_hidden has {len(w_hidden)}")
    arch, result = arch_of(options), checked(out, "out", (layers, steps, batch, hidden), [dtype])
    check_apart("out", result, {"x": inputs, "h0": first})

    def weights(given: Any, name: str, rows: int) -> Matrix:
        array = checked(given, name, (len(_GATES), rows, hidden), [dtype])
        check_apart("out", result, {name: array})
        return Matrix.of(array, arch, name)

    cells = tuple(
        _Cell(
            weights(w_input[layer], f"w_input[{layer}]", hidden if layer else input_size),
            weights(w_hidden[layer], f"w_hidden[{layer}]", hidden),
        )
        for layer in range(layers)
    )
    start, states = _alike(first, result, arch)
    tiling = tiling or GemmTiling.choose(batch, hidden, dtype, arch, compact=True)
    arguments = Matrix.of(inputs, arch, "x"), start, cells, states, GroupGemm(tiling, arch), steps
    groups = groups_for(batch, tiling.wg_tile_m)
    return xe.launch(gru_kernel, *arguments, groups=groups, threads=tiling.threads, **options)


def _alike(h0: Array, out: Array, arch: xe.Arch) -> tuple[Matrix, ...]:
    """The kernel chooses between the two at run time, so they need the same layout and kind of message."""
    if any(each.size and not has_dense_rows(each) for each in (h0, out)):
        raise ValueError("the last axis of h0 and of out must be contiguous; pass a contiguous copy")
    pair = Matrix.of(h0, arch, "h0"), Matrix.of(out, arch, "out")
    if pair[0].msg_type == pair[1].msg_type:
        return pair
    return Matrix.of(h0, arch, "h0", block_2d=False), Matrix.of(out, arch, "out", block_2d=False)


def gru_reference(x: Any, h0: Any, w_input: Sequence[Any], w_hidden: Sequence[Any]) -> Array:
    """What `gru` should give. It works in fp64, and carries each state on in `x`'s type, as the kernel does."""
    dtype, sequence, first = elements(x).dtype, widened(x), widened(h0)
    out = np.empty((len(first), len(sequence), *first.shape[1:]))
    for layer, state in enumerate(first):
        w, u = widened(w_input[layer]), widened(w_hidden[layer])
        for step, source in enumerate(sequence):
            reset, update = (0.5 + 0.5 * np.tanh((source @ w[gate] + state @ u[gate]) / 2) for gate in (0, 1))
            new = np.tanh(source @ w[2] + reset * (state @ u[2]))
            out[layer, step] = (1 - update) * new + update * state
            state = widened(out[layer, step].astype(dtype))
        sequence = widened(out[layer].astype(dtype))
    return out
