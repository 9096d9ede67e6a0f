"""Keeps the machine's code between processes, in one file with a checksum.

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


def path_of(key: bytes) -> pathlib.Path:
    folder = config.CACHE_DIR or user_cache_dir("numba", appauthor=False)
    return pathlib.Path(folder, "xesim", f"engine-{hashlib.sha256(key).hexdigest()[:16]}.bin")


def read(key: bytes) -> bytes | None:
    """What was written under this key, unless it is missing or not exactly as it was."""
    try:
        stored = path_of(key).read_bytes()
    except OSError:
        return None
    digest, contents = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return contents if digest == hashlib.sha256(key + contents).digest() else None


def write(key: bytes, contents: bytes) -> None:
    """Other processes see all of the file or none of it."""
    path = path_of(key)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(hashlib.sha256(key + contents).digest() + contents)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
