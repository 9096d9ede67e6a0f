"""Kernels' names as people can read them. SYCL's are mangled types, often of thousands of characters."""

from __future__ import annotations

import functools
import itertools
import re
import shutil
import subprocess

_MOST_CHARS = 72
_WRAPPERS = re.compile(r"(?:__pf_kernel_wrapper|RoundedRangeKernel(?:WithKH)?)<(.*)>$")
"""SYCL's own names for a kernel whose range it has rounded up."""
_NAMESPACES = re.compile(r"(?<![\w>)}:#])(?:\w+::)+(?=[A-Za-z_])(?!lambda#)")
_PARAMETERS = re.compile(r"(?<=[\w>)])\((?:[^()]|\(\))*\)(?: const)?")


@functools.lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    if not name.startswith("_Z") or not shutil.which("c++filt"):
        return name
    said = subprocess.run(["c++filt", "--no-recurse-limit"], input=name, capture_output=True, text=True, check=False)
    return said.stdout.strip().removeprefix("typeinfo name for ") or name


def shorten(name: str) -> str:
    """With no namespaces or parameters, and with as many levels of template arguments as fit."""
    text = demangle(name)
    if text == name:
        return _clip(_identifiers_in(name) if name.startswith("_Z") else name)
    text, count = text.replace("(anonymous namespace)::", ""), 1
    while count:
        text, count = _PARAMETERS.subn("\0", text.replace("operator()", "operator"))
    text = re.sub(r"\{lambda\0#(\d+)\}(::operator\0)?", r"lambda#\1", text).replace("\0::", "\0:").replace(" >", ">")
    text = _NAMESPACES.sub("", text).replace("\0:", "::").replace("\0", "")
    if found := _WRAPPERS.match(text):
        text = next((each for each in _arguments(found[1]) if not re.match(r"item<|\d", each)), text)
    levels = itertools.takewhile(lambda each: len(each) <= _MOST_CHARS, (_to_depth(text, depth) for depth in range(9)))
    return [_clip(_to_depth(text, 0)), *levels][-1]


def _depths(text: str) -> list[int]:
    """Of each character among angle brackets, which count as outside."""
    opened = itertools.accumulate((each == "<") - (each == ">") for each in text)
    return [depth - (each == "<") for each, depth in zip(text, opened, strict=True)]


def _to_depth(text: str, most: int) -> str:
    kept = "".join(each if depth <= most else "\0" for each, depth in zip(text, _depths(text), strict=True))
    return re.sub("\0+", "...", kept)


def _arguments(text: str) -> list[str]:
    marked = "".join(
        "\0" if (each, depth) == (",", 0) else each for each, depth in zip(text, _depths(text), strict=True)
    )
    return [each.strip() for each in marked.split("\0")]


def _identifiers_in(name: str) -> str:
    """The first few, for a name that c++filt does not know."""
    found: list[str] = []
    at = 0
    while len(found) < 3 and (length := re.compile(r"[1-9]\d*").search(name, at)):
        at = length.end() + int(length[0])
        found.append(name[length.end() : at])
    return "::".join(found) or name


def _clip(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS - 3]}..."
