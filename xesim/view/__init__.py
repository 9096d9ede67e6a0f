"""Pictures and reports. Importing this teaches xesim's objects to draw themselves."""

from xesim.view import comparisons, descriptors, tiles  # noqa: F401 (they register their pictures)
from xesim.view.picture import Picture

__all__ = ["Picture"]
