"""Finds what the user calls a buffer, so that findings can use the same name."""

from __future__ import annotations

import linecache
import re

from xesim.lang.frames import user_frames


def argument_name(array: object) -> str:
    """A variable of the caller's that holds this array."""
    frame = next(user_frames(), None)
    names = (name for name, value in frame.f_locals.items() if value is array) if frame else ()
    return next((name for name in names if not name.startswith("_")), "array")


def assigned_name() -> str | None:
    """The variable that the caller's line assigns to."""
    frame = next(user_frames(), None)
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno) if frame else ""
    match = re.match(r"\s*(?:\w+\.)*(\w+)\s*(?::[^=]+)?=[^=]", line)
    return match[1] if match else None
