"""Small kernels whose every access can be worked out by hand."""

import inspect

import numpy as np

import xesim as xe

HOSTILE = '</script></text><img src=x onerror="window.hacked=1">&amp;\x1b[2J{row}\'"'


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.__wrapped__)
    (line,) = (number for number, each in enumerate(lines, first) if text in each)
    return line


@xe.kernel
def rotate(item, src, dst):
    """Each thread of four passes its row to the one before it, through SLM."""
    me, group = item.get_local_linear_id(), item.get_group_linear_id()
    shared = xe.local_memory((4, 16), xe.fp32)
    own = xe.load_block(src + (group * 4 + me) * 16, 16)  # </script><b>window.hacked=1</b>
    xe.store_block(shared + me * 16, own)
    xe.barrier()
    theirs = xe.load_block(shared + (me + 1) % 4 * 16, 16)
    xe.store_block(dst + (group * 4 + me) * 16, theirs)


def rotated(groups=3, **options):
    src = np.arange(groups * 64, dtype=np.float32).reshape(-1, 16)
    return xe.launch(rotate, src, np.zeros_like(src), groups=groups, threads=4, **options)


@xe.kernel
def write_rows(item, dst, step: int):
    """Thread t of two writes 16 elements of its group's row, from `t * step`."""
    me = item.get_local_linear_id()
    xe.store_block(dst + item.get_group_linear_id() * dst.strides[0] + me * step, xe.full(16, 1.0, xe.fp32))


@xe.kernel
def hand_over(item, out, consumers: xe.Const[int]):
    me = item.get_local_linear_id()
    shared = xe.local_memory(16, xe.fp32)
    if me == 0:
        xe.store_block(shared, xe.full(16, 1.0, xe.fp32))
        xe.fence("shared_local")
        xe.NamedBarrier(3, 1, consumers, "producer").arrive()
    else:
        xe.NamedBarrier(3, 1, consumers, "consumer").arrive_wait()
        xe.store_block(out, xe.load_block(shared, 16))


def clipped_load():
    """A 16 x 8 tile whose last 4 columns and last 2 rows hang over a 20 x 10 surface with a pitch of 32."""
    a = np.arange(10 * 32, dtype=np.float32).reshape(10, 32)[:, :20]
    desc = xe.TileDesc(16, 8, 8, 4)
    return xe.tile_load(xe.Tile(xe.fp32, desc), xe.MemPayload(xe.MemDesc(a, x=8, y=4), desc, "block_2d"))
