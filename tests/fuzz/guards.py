"""Arrays between pages that cannot be touched, with canaries wherever a page is not the array's."""

import ctypes
import functools
import mmap

import numpy as np

_GUARD_BYTES = 16 << 20
_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def _pages(owner, count):
    """`owner` keeps apart the pages of arrays that are in use together."""
    whole = np.frombuffer(mmap.mmap(-1, 2 * _GUARD_BYTES + count * mmap.PAGESIZE, mmap.MAP_PRIVATE), np.uint8)
    for guard in (whole[:_GUARD_BYTES], whole[-_GUARD_BYTES:]):
        if _libc.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(guard.size), 0):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return whole[_GUARD_BYTES:-_GUARD_BYTES]


class Guarded:
    """A matrix of bytes with `gap` canaries after each row. It meets a guard at its "start", "end" or "neither"."""

    def __init__(self, owner, contents, gap, against, canary):
        rows, columns = contents.shape
        span = max(rows * (columns + gap) - gap, 0)
        self._pages, self._canary = _pages(owner, span // mmap.PAGESIZE + 2), canary
        start = {"start": 0, "end": self._pages.size - span, "neither": 2048}[against]
        self._pages[:] = canary
        self.array = np.ndarray(contents.shape, np.uint8, self._pages, start, (columns + gap, 1))
        self.array[:] = contents

    def take(self):
        """What the array holds at the end, if every canary is alive."""
        contents = self.array.copy()
        self.array[:] = self._canary
        assert (self._pages == self._canary).all(), "a byte outside an array was written"
        return contents
