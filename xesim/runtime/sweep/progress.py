"""A sweep's progress bar, with a tally of how its points went."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator

_TICK_SECONDS = 1.0


@contextlib.contextmanager
def progress_bar(name: str, total: int, *, is_shown: bool) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the status of each point."""
    from tqdm.auto import tqdm  # slow to import

    statuses, ended = Counter[str](), threading.Event()

    def count(status: str) -> None:
        statuses[status] += 1
        bar.set_postfix(statuses, refresh=False)
        bar.update()

    def tick() -> None:
        """tqdm leaves out updates that come close together, and a long point would leave the bar behind."""
        while not ended.wait(_TICK_SECONDS):
            bar.refresh()

    with tqdm(desc=name, total=total, unit="point", leave=False, disable=not is_shown) as bar:
        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield count
        finally:
            ended.set()
            ticker.join()
