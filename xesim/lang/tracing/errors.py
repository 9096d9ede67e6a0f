"""Makes an error from inside a kernel read as the user's own."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Mapping

from xesim.hardware.errors import TraceError
from xesim.lang.frames import user_traceback


def at_users_line(error: BaseException, unbound: Mapping[str, str] | None = None) -> BaseException:
    """The error with none of xesim's frames. `unbound` says why names and attributes lost their values."""
    frames = user_traceback(error.__traceback__)
    if isinstance(error, NameError | AttributeError) and unbound:
        name = next((each for each in reversed(re.findall(r"'(\w+)'", str(error))) if each in unbound), None)
        if name is not None:
            error = TraceError(f"'{name}' {unbound[name]}")
    if isinstance(error, TypeError) and re.match(r"operand '(Vector|Scalar)' does not support ufuncs", str(error)):
        error = TypeError("numpy's functions do not take run-time values; use xesim's own, such as xe.sqrt")
    if isinstance(error, TraceError) and frames is not None and not re.match(r"\S+:\d+: ", str(error)):
        frame, line = list(traceback.walk_tb(frames))[-1]
        error.args = (f"{os.path.basename(frame.f_code.co_filename)}:{line}: {error}",)
    return error.with_traceback(frames)
