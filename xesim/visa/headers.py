"""Finds the headers that OpenCL C may include, without running the compiler, so that a build can be keyed by them."""

from __future__ import annotations

import hashlib
import re
import shlex
from pathlib import Path

_DIRECTIVE = re.compile(rb"#(?:\s|/\*.*?\*/)*(?:include_next|include|import)\b|__has_include(?:_next)?\s*\(")
_NAME = re.compile(rb'\s*(?:"([^"\n]+)"|<([^>\n]+)>)')


def fingerprint_headers(source: bytes, options: str) -> dict[str, bytes] | None:
    """A digest of every file that an `#include` could mean, whether or not an `#if` hides it, by path.

    It is None where that cannot be told, as when a macro names the header.
    """
    try:
        words = shlex.split(options)
    except ValueError:
        return None
    if any(word.startswith(("-i", "--i", "@")) for word in words):
        return None
    folders = [Path.cwd()]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("-I"):
            folders.append(Path(word[2:] or following).absolute())

    digests: dict[str, bytes] = {}
    unread = [(source, folders[0])]
    while unread:
        text, own_folder = unread.pop()
        text = re.sub(rb"\\\r?\n", b"", text)
        for directive in _DIRECTIVE.finditer(text):
            if (name := _NAME.match(text, directive.end())) is None:
                return None
            for folder in own_folder, *folders:
                path = folder / (name[1] or name[2]).decode(errors="replace")
                if path.is_file() and (real_path := str(path.resolve())) not in digests:
                    contents = path.read_bytes()
                    digests[real_path] = hashlib.sha256(contents).digest()
                    unread.append((contents, path.parent))
    return digests
