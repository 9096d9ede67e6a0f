"""The one hook by which objects draw themselves. `xesim.view` fills it."""

from __future__ import annotations

import functools
from typing import Any


@functools.singledispatch
def draw(subject: object, **options: Any) -> Any:
    raise TypeError(f"there is no picture of a {type(subject).__name__}")


class Drawable:
    """As the last line of a notebook cell, it shows its picture."""

    __slots__ = ()

    def draw(self, **options: Any) -> Any:
        """Its picture, which prints as text and saves as SVG."""
        return draw(self, **options)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        is_registered = draw.dispatch(type(self)) is not draw.dispatch(object)
        return draw(self)._repr_mimebundle_(**options) if is_registered else None
