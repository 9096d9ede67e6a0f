"""Tells the user's stack frames from xesim's own."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from types import FrameType, TracebackType
from typing import Any, TypeVar

from xesim.ir.program import Frame

T = TypeVar("T")

REGION = "<xesim region>"
"""Ends the qualified name of the functions that the tracer cuts a kernel into."""

_GO_BETWEENS = {"attr", "attrs", "contextlib", "copy", "dataclasses", "functools", "numpy"}
"""Packages whose frames may lie between the user's and xesim's."""


@functools.cache
def is_internal(module: str) -> bool:
    """The kernel library counts as the user's code."""
    package, *rest = str(module).split(".")
    return package in _GO_BETWEENS or (package == "xesim" and rest[:1] != ["kernels"])


def call_kernel(function: Callable[..., T], *args: Any) -> T:
    """Calls a kernel. Stacks end here."""
    return function(*args)


def user_frames() -> Iterator[FrameType]:
    """Innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not call_kernel.__code__:
        if not is_internal(frame.f_globals.get("__name__", "")):
            yield frame
        frame = frame.f_back


def _blamed_frames() -> Iterator[FrameType]:
    """The same, without the library's building blocks if they were called by a kernel of the user's own."""
    frames, library = user_frames(), []
    for frame in frames:
        if not str(frame.f_globals.get("__name__")).startswith("xesim.kernels."):
            return itertools.chain([frame], frames)
        library.append(frame)
    return iter(library)


def user_stack(depth: int) -> tuple[Frame, ...]:
    """The user's calls, innermost first. A function and its regions are one call, at the innermost's line."""
    stack, in_region = [], False
    for frame in _blamed_frames():
        code = frame.f_code
        if not in_region:
            stack.append(Frame(code.co_filename, frame.f_lineno, code.co_name))
            if len(stack) == depth:
                break
        in_region = code.co_qualname.endswith(REGION)
    return tuple(stack)


def call_site() -> Hashable:
    """The same for two calls exactly if they come from the same place by the same chain of calls."""
    return tuple(
        (frame.f_code.co_filename, next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)))
        for frame in user_frames()
    )


def user_traceback(traceback: TracebackType | None) -> TracebackType | None:
    """A traceback with the same frames as `user_stack`."""
    entries = []
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    result, region_of = None, None
    for entry in reversed(entries):
        frame, code = entry.tb_frame, entry.tb_frame.f_code
        if not is_internal(frame.f_globals.get("__name__", "")):
            if region_of != (code.co_filename, code.co_name):
                result = TracebackType(result, frame, entry.tb_lasti, entry.tb_lineno)
            region_of = (code.co_filename, code.co_name) if code.co_qualname.endswith(REGION) else None
    return result
