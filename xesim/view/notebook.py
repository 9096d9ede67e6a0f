"""Draws a `KernelError` under the traceback of the notebook cell that raised it."""

from __future__ import annotations

import sys
from typing import Any

from xesim.runtime.run import KernelError


def draw_errors_in_notebooks() -> None:
    """Does nothing outside a notebook: a terminal has had the findings as text."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        shell.events.register("post_run_cell", _draw_error)  # type: ignore[union-attr]


def _draw_error(result: Any) -> None:
    if isinstance(error := getattr(result, "error_in_exec", None), KernelError):
        sys.modules["IPython"].display.display(error.draw())
