"""Arrays as C++ programs and people save them."""

from xesim.analysis.dumps.reading import FORMATS, format_of, read_dump

__all__ = ["FORMATS", "format_of", "read_dump"]
