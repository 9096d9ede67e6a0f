"""What Linux says of the program's processes and threads."""

from __future__ import annotations

import contextlib
import os
import platform
from pathlib import Path
from typing import NamedTuple

_FUTEX = {"x86_64": "202", "aarch64": "98"}.get(platform.machine())
_PRIVATE_FUTEX = 0x80


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    file: str


def mappings_of(pid: int) -> list[Mapping]:
    """It has none once it has ended."""
    mappings = []
    for line in _read(f"/proc/{pid}/maps").splitlines():
        span, _, offset, _, _, *file = line.split(maxsplit=5)
        start, end = span.split("-")
        mappings.append(Mapping(int(start, 16), int(end, 16), int(offset, 16), "".join(file)))
    return mappings


def folder_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return os.getcwd()


def count_threads_that_may_wake(pid: int) -> int:
    """All but those that wait, with no limit of time, for another thread of the process."""
    count = 0
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        call = _read(thread / "syscall").split()
        count += not (call[:1] == [_FUTEX] and int(call[2], 16) & _PRIVATE_FUTEX and call[4] == "0x0")
    return count


def children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        if fields := _read(f"/proc/{name}/stat").rpartition(")")[2].split():
            children.setdefault(int(fields[1]), []).append(int(name))
    return children


def _read(path: str | Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""
