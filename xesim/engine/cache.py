"""Keeps the machine's code and the builds of compiled kernels between processes, each in a file with a checksum.

numba's own cache would run damaged code, miss an edit to a function in another file, and fail with nowhere to write.
"""

from __future__ import annotations

import hashlib
import os
import pathlib
import uuid

from numba.core import config
from numba.misc.appdirs import user_cache_dir

_DIGEST_BYTES = hashlib.sha256().digest_size


def path_of(key: bytes, kind: str = "engine") -> pathlib.Path:
    folder = config.CACHE_DIR or user_cache_dir("numba", appauthor=False)
    return pathlib.Path(folder, "xesim", f"{kind}-{hashlib.sha256(key).hexdigest()[:16]}.bin")


def read(key: bytes, kind: str = "engine") -> bytes | None:
    """What was written under this key, unless it is missing or not exactly as it was."""
    try:
        stored = path_of(key, kind).read_bytes()
    except OSError:
        return None
    digest, contents = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return contents if digest == hashlib.sha256(key + contents).digest() else None


def write(key: bytes, contents: bytes, kind: str = "engine") -> None:
    """Other processes see all of the file or none of it."""
    path = path_of(key, kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(hashlib.sha256(key + contents).digest() + contents)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
