"""Which way each message and matrix product of a program went to a device, and why."""

from __future__ import annotations

from collections import Counter

import attrs

from xesim.hardware.findings import Party


@attrs.frozen(kw_only=True)
class Route:
    """How one message or matrix product of the program was lowered."""

    file: str
    """The source file that sends it."""
    line: int
    """Its line in that file."""
    message: str
    """Its kind and shape, as the printed program has them."""
    builtins: tuple[str, ...]
    """The name of each call that it became. It has none if it is portable."""
    reason: str
    """Why it is portable, or why it is not simply the one builtin of its shape."""

    @property
    def is_native(self) -> bool:
        """Whether it became Intel's builtins."""
        return bool(self.builtins)

    def __str__(self) -> str:
        calls = " + ".join(f"{count} x " * (count > 1) + name for name, count in Counter(self.builtins).items())
        place = Party(self.file, self.line).place
        return f"{place}  {self.message} -> {calls or 'portable'}" + f": {self.reason}" * bool(self.reason)


class Routes(tuple[Route, ...]):
    """The route of each message and matrix product, in the order of the program's text. `print` it to read it."""

    @property
    def summary(self) -> str:
        """How many went each way."""
        native = sum(each.is_native for each in self)
        return f"{native} native and {len(self) - native} portable"

    def __repr__(self) -> str:
        lines = (f"{count:>4} x {route}" for route, count in Counter(self).items())
        return "\n".join([f"Of the program's messages and products, {self.summary}", *lines])
