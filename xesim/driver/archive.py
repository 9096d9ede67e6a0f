"""The files that the driver writes: zip archives with a manifest in JSON. Reading one runs nothing that is in it."""

from __future__ import annotations

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

from xesim.limits import MAX_SAVED_BYTES
from xesim.visa.build import Build

_MANIFEST = "manifest.json"


class Format(NamedTuple):
    name: str
    version: int


def write(file: IO[bytes], kind: Format, manifest: Mapping[str, Any], members: Mapping[str, Any]) -> None:
    """Equal contents give equal bytes. A member is anything that has the buffer protocol."""
    heading = json.dumps({"format": kind.name, "version": kind.version, **manifest}, indent=1).encode()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {_MANIFEST: heading, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), memoryview(data), zipfile.ZIP_DEFLATED, 1)


@contextlib.contextmanager
def reading(file: IO[bytes], kind: Format, name: str) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Gives the manifest and the archive. Within it, whatever is missing or malformed is a `ValueError`."""
    if file.read(2) != b"PK":
        raise ValueError(f"{name} is not a {kind.name}")
    with _blaming(name):
        archive = zipfile.ZipFile(file)
        nbytes = sum(each.file_size for each in archive.infolist())
    if nbytes > MAX_SAVED_BYTES:
        raise ValueError(f"{name} holds {nbytes:,} bytes, and the limit is {MAX_SAVED_BYTES:,}")
    with _blaming(name):
        manifest = dict(json.loads(archive.read(_MANIFEST))) if _MANIFEST in archive.namelist() else {}
        version = int(manifest["version"]) if manifest.get("format") == kind.name else None
    if version is None:
        raise ValueError(f"{name} is not a {kind.name}")
    if version > kind.version:
        raise ValueError(
            f"{name} is in version {version} of its format, and this xesim reads up to version {kind.version}; "
            "install a newer xesim"
        )
    with _blaming(name):
        yield manifest, archive


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        OSError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} is damaged or cut short ({cause})") from None


def members_of(build: Build) -> dict[str, bytes]:
    return {"binary": build.binary, "log": build.log.encode(), "dumps.json": json.dumps(build.dumps).encode()}


def build_in(archive: zipfile.ZipFile) -> Build:
    return Build(archive.read("binary"), dict(json.loads(archive.read("dumps.json"))), archive.read("log").decode())
