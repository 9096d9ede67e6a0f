"""`grouped_gemm`: many matrix products of different shapes in one launch, as a mixture of experts needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs

import xesim as xe

from ..host import Array, arch_of, ceil_div, has_dense_rows
from ..matrices import Matrix
from .dense import bound_ops, checked_factors, checked_result, gemm_reference
from .epilogues import EpilogueOp, store_product
from .group import GroupGemm
from .tiling import GemmTiling, factor_type


@attrs.frozen
class MatrixTable:
    """Matrices that a kernel picks among as it runs. One program serves all, so they share a layout and a message."""

    stored: Any
    """Row-major arrays on the host, and so a `PointerTable` in the kernel."""
    is_transposed: bool
    msg_type: str

    @classmethod
    def of(cls, arrays: Sequence[Array], used: Sequence[int], arch: xe.Arch, name: str) -> MatrixTable:
        """For the host. Only the arrays whose indices are `used` have a say in the message."""
        is_transposed = not all(has_dense_rows(each) for each in arrays if each.size)
        stored = [each.T if is_transposed else each for each in arrays]
        matrices = [Matrix.of(stored[index], arch, f"{name}[{index}]") for index in used]
        if any(each.layout != "row_major" for each in matrices):
            raise ValueError(f"the matrices of {name} must be all row-major or all column-major; copy the others")
        is_plain = all(each.msg_type == "block_2d" for each in matrices)
        return cls(stored, is_transposed, "block_2d" if is_plain else "unaligned_2d")

    def __getitem__(self, index: xe.Int) -> Matrix:
        base = self.stored[index]
        matrix = Matrix(base, base.shape[0], base.shape[1], base.strides[0], "row_major", self.msg_type)
        return matrix.T if self.is_transposed else matrix


def _tiles_of(height: Any, width: Any, tiling: GemmTiling) -> tuple[Any, Any]:
    """How many work-groups a result takes, down and across."""
    return ceil_div(height, tiling.wg_tile_m), ceil_div(width, tiling.wg_tile_n)


@xe.kernel
def grouped_gemm_kernel(
    item: xe.NdItem,
    a: MatrixTable,
    b: MatrixTable,
    out: MatrixTable,
    multiply: GroupGemm,
    epilogue: tuple[EpilogueOp, ...],
) -> None:
    """The tiles of all the results are numbered end to end. A work-group counts through them to find its own."""
    tile, tiling = item.get_group(0), multiply.tiling
    for index in xe.range(len(out.stored)):
        result = out[index]
        down, across = _tiles_of(result.height, result.width, tiling)
        if tile < down * across:
            x, y = tile % across * tiling.wg_tile_n, tile // across * tiling.wg_tile_m
            acc = multiply._unchecked(item, a[index], b[index], x, y)
            store_product(acc, result, *multiply.corner(item, x, y), epilogue)
            return
        tile -= xe.int32(down * across)


def grouped_gemm(
    a: Sequence[Any],
    b: Sequence[Any],
    out: Sequence[Any],
    *,
    epilogue: Sequence[EpilogueOp] = (),
    tiling: GemmTiling | None = None,
    **options: Any,
) -> xe.Run:
    """`out[i] = a[i] @ b[i]` for each i. Every product has its own M, N and K, and any of them may be 0.

    The kernel loads the matrices' addresses and sizes from tables in memory. The types are those of `gemm`.

    Args:
        a, b, out: Lists of matrices, or arrays of three axes. Those of one list have one type and one layout.
        epilogue: Ops to apply to every product.
        tiling: One for all. By default it suits the largest M and N.
    """
    lefts, rights, results = _checked(list(a), list(b), list(out))
    arch, dtype = arch_of(options), xe.as_dtype(lefts[0].dtype)
    used = [index for index, each in enumerate(results) if each.size]
    tables = [MatrixTable.of(each, used, arch, name) for name, each in (("a", lefts), ("b", rights), ("out", results))]
    is_compact = factor_type(dtype, arch) is not dtype or any(each.msg_type != "block_2d" for each in tables)
    m, n = (max(each.shape[axis] for each in results) for axis in (0, 1))
    multiply = GroupGemm(tiling or GemmTiling.choose(m, n, dtype, arch, compact=is_compact), arch)
    ops, *_ = [bound_ops(epilogue, dtype, each, multiply) for each in results]  # they must suit every result
    tiles = sum(math.prod(_tiles_of(len(each), each.shape[1], multiply.tiling)) for each in results)
    threads = multiply.tiling.threads
    return xe.launch(grouped_gemm_kernel, *tables, multiply, ops, groups=max(tiles, 1), threads=threads, **options)


def _checked(a: list[Any], b: list[Any], out: list[Any]) -> tuple[Sequence[Array], ...]:
    if not len(a) == len(b) == len(out) > 0:
        raise ValueError(f"a, b and out have {len(a)}, {len(b)} and {len(out)} matrices; give each as many, from 1 up")
    pairs = [checked_factors(a[index], b[index], f"a[{index}]", f"b[{index}]") for index in range(len(a))]
    lefts, rights = zip(*pairs, strict=True)
    others = {f"{name}[{index}]": each for name, own in (("a", lefts), ("b", rights)) for index, each in enumerate(own)}
    results = []
    for index, (left, right) in enumerate(pairs):
        results.append(checked_result(out[index], (len(left), right.shape[1]), others, f"out[{index}]"))
        others[f"out[{index}]"] = results[-1]
    for name, arrays in (("a", lefts), ("b", rights), ("out", results)):
        if len(types := sorted({str(xe.as_dtype(each.dtype)) for each in arrays})) > 1:
            raise TypeError(f"the matrices of {name} must hold one type, not {' and '.join(types)}")
    return lefts, rights, results


def grouped_gemm_reference(a: Sequence[Any], b: Sequence[Any], *, epilogue: Sequence[EpilogueOp] = ()) -> list[Array]:
    """What `grouped_gemm` should give: `gemm_reference` of each product."""
    return [gemm_reference(left, right, epilogue=epilogue) for left, right in zip(a, b, strict=True)]
