"""Tells a user's own source files from the headers of compilers and libraries."""

from __future__ import annotations

import functools
import os
import re
from enum import IntEnum


class Owner(IntEnum):
    """Whose code a file is. A finding is shown in the lowest that its chain of calls has."""

    user = 0
    kernel_library = 1
    """Whole kernels and their main loops, of which a user's code may only choose the parameters."""
    tile_library = 2
    """Loads, stores and products of tiles."""
    system = 3


_SYSTEM = re.compile(
    r"^/usr/include/|/lib/(gcc|clang)/|/include/(c\+\+|sycl|syclcompat|CL|oneapi|dpct)/|/include/cute/util/compat"
    r"|(^|/)(opencl-c(-base)?\.h|CTHeader\.h|<[^/]*>)$"
)
_TILES = re.compile(r"/include/(cute|cutlass/(arch|platform|detail))/|/include/cutlass/[^/]*$")
_KERNELS = re.compile(r"/include/cutlass/")
_XETLA = re.compile(r"(?P<root>.*/include)/(experimental/)?(?P<level>common|subgroup|group|kernel)/")


def owner_of(file: str) -> Owner:
    """It goes by the file's folder, since users add to a library's namespaces and keep their own code in `include`."""
    return _owner_of(file, os.environ.get("XESIM_LIBRARIES", ""))


@functools.lru_cache(maxsize=1024)
def _owner_of(file: str, libraries: str) -> Owner:
    if not file or _SYSTEM.search(file):
        return Owner.system
    if _TILES.search(file):
        return Owner.tile_library
    found = _XETLA.match(file)
    if found and ("xetla" in found["root"].lower() or os.path.exists(os.path.join(found["root"], "xetla.hpp"))):
        return Owner.kernel_library if found["level"] in ("group", "kernel") else Owner.tile_library
    folders = tuple(os.path.join(os.path.realpath(each), "") for each in libraries.split(os.pathsep) if each)
    is_listed = bool(folders) and os.path.realpath(file).startswith(folders)
    return Owner.kernel_library if is_listed or _KERNELS.search(file) else Owner.user
