"""Keeps a forked process from inheriting a lock whose thread it does not have."""

from __future__ import annotations

import os
from typing import Any

from numba.core.compiler_lock import global_compiler_lock


def safe_across_fork(lock: Any) -> Any:
    """A fork waits for this lock. Locks that are given later are taken first, so give the innermost first."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


compiler_lock = safe_across_fork(global_compiler_lock)
"""LLVM serves one thread at a time, whether numba or the engine asks."""
