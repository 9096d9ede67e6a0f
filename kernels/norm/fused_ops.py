"""What the layer norm can do to a chunk just before it normalises it, or just after."""

from __future__ import annotations

from typing import Any

import attrs

import xesim as xe

from ..rows import Cursor, Rows


@attrs.frozen
class FusedArguments:
    """Each kind reads the ones that it needs."""

    dropout_prob: float
    dropout_scale: float
    seed: xe.Scalar
    offset: xe.Scalar
    bias: Any
    residual: Any
    bias_dropout_res: Any
    mask: Any


@attrs.frozen
class Place:
    """Where a thread is about to start on its share of a row."""

    chunk_size: int
    x: xe.Int
    row: xe.Int
    subseq: xe.Int
    """The thread's own random stream, and how many chunks of it earlier rows have used."""
    chunks_done: xe.Int

    def cursor(self, rows: Rows) -> Cursor:
        return rows.cursor(self.chunk_size, self.x, self.row)


class FusedOp:
    """The kind "none". `init` starts a pass over a row, and then each chunk goes through `pre_op` or `post_op`."""

    needs: tuple[str, ...] = ()
    """The arrays that it cannot do without."""
    reads_mask = False

    def init(self, args: FusedArguments, place: Place) -> None:
        pass

    def pre_op(self, chunk: xe.Vector) -> xe.Vector:
        return chunk

    def post_op(self, chunk: xe.Vector) -> xe.Vector:
        return chunk


class GivenDropout:
    """Drops the elements whose byte in the mask is not zero."""

    def __init__(self, args: FusedArguments, place: Place) -> None:
        self.mask, self.scale = place.cursor(args.mask), args.dropout_scale

    def __call__(self, chunk: xe.Vector) -> xe.Vector:
        dropped: xe.Vector = xe.where(self.mask.load(xe.uint8), 0, chunk * self.scale)
        return dropped


class RandomDropout:
    """Draws the mask, and saves it if there is somewhere to."""

    def __init__(self, args: FusedArguments, place: Place) -> None:
        threshold = xe.uint32(args.dropout_prob * 2.0**32)
        self.dropout = xe.DropoutFwd(
            place.chunk_size, args.seed, place.subseq, args.offset, threshold, args.dropout_scale
        )
        self.dropout.skip(place.chunks_done)
        self.mask = args.mask and place.cursor(args.mask)

    def __call__(self, chunk: xe.Vector) -> xe.Vector:
        dropped = self.dropout.process(chunk)
        if self.mask:
            self.mask.store(self.dropout.get_mask())
        return dropped


class BiasDropoutResAdd(FusedOp):
    """Normalises `dropout(x + bias) + residual`, and saves that sum. With a probability of 0 the mask is left alone."""

    needs: tuple[str, ...] = ("bias", "residual", "mask")
    reads_mask = True

    def init(self, args: FusedArguments, place: Place) -> None:
        self.bias: Cursor = args.bias.cursor(place.chunk_size, place.x)
        self.residual = place.cursor(args.residual)
        self.saved = args.bias_dropout_res and place.cursor(args.bias_dropout_res)
        self.dropout = (GivenDropout if self.reads_mask else RandomDropout)(args, place)
        self.is_dropping = args.dropout_prob != 0

    @xe.func
    def pre_op(self, chunk: xe.Vector) -> xe.Vector:
        chunk = chunk + self.bias.load()
        if self.is_dropping:
            chunk = self.dropout(chunk)
        chunk = chunk + self.residual.load()
        if self.saved:
            self.saved.store(chunk)
        return chunk


class BiasRngDropoutResAdd(BiasDropoutResAdd):
    """The same, drawing its own mask."""

    needs = ("bias", "residual")
    reads_mask = False


class LnDropout(FusedOp):
    """Dropout of the normalised row."""

    needs: tuple[str, ...] = ("mask",)
    reads_mask = True

    def init(self, args: FusedArguments, place: Place) -> None:
        self.dropout = (GivenDropout if self.reads_mask else RandomDropout)(args, place)

    def post_op(self, chunk: xe.Vector) -> xe.Vector:
        return self.dropout(chunk)


class LnRngDropout(LnDropout):
    """The same, drawing its own mask."""

    needs = ()
    reads_mask = False


FUSED_KINDS: dict[str, type[FusedOp]] = {
    "none": FusedOp,
    "bias_dropout_resAdd_ln": BiasDropoutResAdd,
    "bias_rng_dropout_resAdd_ln": BiasRngDropoutResAdd,
    "ln_dropout": LnDropout,
    "ln_rng_dropout": LnRngDropout,
}
"""By XeTLA's names."""
