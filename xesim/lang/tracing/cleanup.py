"""`with` and `finally` in a traced function, where they run once, while tracing."""

from __future__ import annotations

import contextlib
from types import TracebackType
from typing import Any

from xesim.hardware.errors import TraceError
from xesim.lang.tracing.joins import Leave, Unreachable
from xesim.lang.tracing.tracer import Tracer

LEAVING = (Leave, Unreachable)
"""How a break, continue or return travels."""


class Cleanup:
    """Stands in for a context manager, to which leaving is no exception. No run-time jump may skip its exit."""

    def __init__(self, manager: contextlib.AbstractContextManager[Any] | None = None) -> None:
        self._manager = contextlib.nullcontext() if manager is None else manager
        self._tracer = Tracer.current()
        self._jumps = self._tracer.count_jumps()

    def __enter__(self) -> Any:
        return self._manager.__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        if error is not None and not isinstance(error, LEAVING):
            return self._manager.__exit__(kind, error, traceback)
        self._manager.__exit__(None, None, None)
        if self._tracer.count_jumps() > self._jumps:
            self._tracer.failure = TraceError(
                "a break, continue or return on a run-time condition cannot leave a with or a try that has a "
                "finally; set a flag, and leave after the statement"
            )
            raise self._tracer.failure
        return None
