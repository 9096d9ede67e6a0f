"""The course's exercises. `check(kernel)` tries the reader's kernel, and draws what is wrong with it."""

from .checking import check

__all__ = ["check"]
