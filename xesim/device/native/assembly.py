"""Reads Xe assembly: its instructions and its loops."""

from __future__ import annotations

import re
from collections import Counter

import attrs

_LABEL = re.compile(r"(\w+):")
_INSTRUCTION = re.compile(r"\s*(?:\([^)]*\))?\s*([a-z]\w*)")
_MESSAGE = re.compile(r"//(?:.*?;)? *([a-z]\w*\.(?:ugm|slm|tgm)(?:\.\w+\b(?!\[))*)")
"""A send is followed by a comment that decodes it."""
_BRANCHES = ("jmpi", "goto", "while")
_SHOWN = 12


@attrs.frozen(repr=False)
class Assembly:
    """Some Xe assembly. `print` it for the text."""

    lines: tuple[str, ...]
    """Its instructions and labels."""

    @property
    def mix(self) -> Counter[str]:
        """How often each instruction stands in it. A message counts by its own name, such as "load_block2d"."""
        return Counter(filter(None, map(_mnemonic, self.lines)))

    @property
    def messages(self) -> Counter[str]:
        """The same for memory messages alone, with their sizes and cache hints: "load_block2d.ugm.d16v.a64.ca.ca"."""
        return Counter(found[1] for found in map(_MESSAGE.search, self.lines) if found)

    @property
    def loops(self) -> list[Assembly]:
        """Its innermost loops, each from its label to the last branch back to it."""
        labels: dict[str, int] = {}
        ends: dict[int, int] = {}
        for index, line in enumerate(self.lines):
            if label := _LABEL.fullmatch(line):
                labels[label[1]] = index
            elif _mnemonic(line) in _BRANCHES:
                ends |= {labels[word]: index for word in line.split() if word in labels}
        return [
            Assembly(self.lines[start : end + 1])
            for start, end in sorted(ends.items())
            if not any(start < other and last <= end for other, last in ends.items())
        ]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def __repr__(self) -> str:
        mix = self.mix
        shown = mix.most_common(_SHOWN)
        shown += [(name, count) for name, count in mix.most_common()[_SHOWN:] if name == "dpas" or "block2d" in name]
        rest = mix.total() - sum(count for _, count in shown)
        counts = [f"{count:,} {name}" for name, count in shown] + [f"{rest:,} others"] * bool(rest)
        return f"{mix.total():,} instructions: {', '.join(counts)}"


def parse(text: str) -> Assembly:
    """Leaves out the words that pad the kernel's end."""
    return Assembly(tuple(line.rstrip() for line in text.splitlines() if line.strip() not in ("", "illegal")))


def _mnemonic(line: str) -> str | None:
    if message := _MESSAGE.search(line):
        return message[1].partition(".")[0]
    found = None if _LABEL.fullmatch(line) else _INSTRUCTION.match(line)
    return found[1] if found else None
