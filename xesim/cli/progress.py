"""Shows how far a long launch has got."""

from __future__ import annotations

import shutil
import sys
from time import monotonic

_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 10.0
_BAR_COLUMNS = 24


class Progress:
    """A bar on a terminal, or now and then a line in a log. A short launch shows nothing."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._is_terminal = self._stream.isatty()
        self._due: float | None = None
        self._columns = 0

    def show(self, kernel: str, done: int, total: int) -> None:
        now, wait = monotonic(), _TERMINAL_SECONDS if self._is_terminal else _LOG_SECONDS
        if self._due is None:
            self._due = now + wait
        if now < self._due:
            return
        counts = f": {done:,} of {total:,} work-groups"
        if self._is_terminal:
            bar = f"[{'#' * (_BAR_COLUMNS * done // max(total, 1)):{_BAR_COLUMNS}}] "
            room = shutil.get_terminal_size().columns - 1  # a line that wraps cannot be written over
            text = (bar + kernel)[: max(room - len(counts), 0)] + counts
            self._columns = max(self._columns, len(text))
            print(f"\r{text:{self._columns}}", end="", file=self._stream, flush=True)
        else:
            self._due = now + wait
            print(kernel + counts, file=self._stream, flush=True)

    def clear(self) -> None:
        """The launch has ended."""
        if self._columns:
            print(f"\r{'':{self._columns}}\r", end="", file=self._stream, flush=True)
        self._due, self._columns = None, 0
