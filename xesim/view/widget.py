"""The explorer in a notebook. This is the only module that needs anywidget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from xesim.view.explorer import Trace, script
from xesim.view.picture import static


class ExplorerWidget(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """Holds one work-group's steps at a time, so that a large trace stays in the kernel."""

    _esm = script() + static("widget.js")

    picture = traitlets.Unicode().tag(sync=True)
    look = traitlets.Unicode(static("explorer.css")).tag(sync=True)
    run = traitlets.Dict().tag(sync=True)
    group = traitlets.Int().tag(sync=True)
    steps = traitlets.Dict().tag(sync=True)

    def __init__(self, picture: str, trace: Trace) -> None:
        first = trace.groups[0]
        super().__init__(picture=picture, run=trace.overview(trace.groups), group=first, steps=trace.steps(first))

        def send_steps(change: Any) -> None:
            self.steps = trace.steps(change.new)

        self.observe(send_steps, "group")
