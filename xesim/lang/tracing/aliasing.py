"""Which registers and payloads may be the same object, and which copies have gone out of date.

Where control flow joins, a name that holds one object or another gets a copy. In plain Python it would still be
that object. The two agree until one is changed and the other then read, so that is the error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import attrs


@attrs.frozen
class Aliasing:
    pairs: frozenset[tuple[int, int]] = frozenset()
    """Serials, in both orders."""
    stale: Mapping[int, str] = attrs.Factory(dict)
    """Where the change was that each missed."""

    def partners(self, serial: int) -> list[int]:
        return [other for one, other in self.pairs if one == serial]

    def after_write(self, partners: list[int], place: str) -> Aliasing:
        return Aliasing(self.pairs, dict.fromkeys(partners, place) | dict(self.stale))

    def keeping(self, is_kept: Callable[[int], bool]) -> Aliasing:
        pairs = frozenset(pair for pair in self.pairs if all(map(is_kept, pair)))
        return Aliasing(pairs, {serial: place for serial, place in self.stale.items() if is_kept(serial)})

    @classmethod
    def joined(cls, edges: Sequence[Aliasing], copies: Mapping[int, Sequence[int]]) -> Aliasing:
        """`copies` has, for each merged copy, what it is a copy of on each edge."""
        pairs: set[tuple[int, int]] = set()
        stale: dict[int, str] = {}
        for index, edge in enumerate(edges):
            before = edge.keeping(lambda serial: serial not in copies)
            pairs |= before.pairs
            stale = dict(before.stale) | stale
            for copy, sources in copies.items():
                same = {sources[index], *edge.partners(sources[index])}
                others = {other for other, theirs in copies.items() if other != copy and theirs[index] in same}
                for other in others | (same - copies.keys()):
                    pairs |= {(copy, other), (other, copy)}
                if sources[index] in edge.stale:
                    stale.setdefault(copy, edge.stale[sources[index]])
        return cls(frozenset(pairs), stale)
