"""A run: its findings, its cost by source line, and if it was traced the explorer."""

from __future__ import annotations

import importlib.util
from typing import Any

from xesim.analysis.compare.damage import count_of
from xesim.hardware.drawing import draw
from xesim.hardware.findings import Party
from xesim.runtime.run import Run
from xesim.view.explorer import Trace
from xesim.view.findings import findings_panel, tally
from xesim.view.palette import SKY, Swatch
from xesim.view.panels import Panel, note, table, titled
from xesim.view.picture import Picture
from xesim.view.source import shortened

_MOST_LINES = 40
_BAR = Swatch(colour=SKY, opacity=0.3)
_COLUMNS = {
    "bytes_requested": "bytes",
    "cache_lines": "cache lines",
    "partial_line_stores": "partial lines",
    "bank_conflicts": "conflicts",
    "dpas": "dpas",
    "flops": "flops",
}


class _Report(Picture):
    """A traced run's picture. The explorer follows it wherever a script can run."""

    def __init__(self, trace: Trace, title: str, *panels: Panel | None) -> None:
        super().__init__(title, *panels)
        self._trace = trace

    def _body(self) -> str:
        return super()._body() + self._trace.html()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(**options)
        if importlib.util.find_spec("anywidget") is None:
            bundle["text/html"] += "<p>To step through the messages, install anywidget, or use run.save_html.</p>"
            return bundle
        from xesim.view.widget import ExplorerWidget  # anywidget is optional, and slow to import

        view, _ = ExplorerWidget(self._image(), self._trace)._repr_mimebundle_(**options) or ({}, {})
        return view | bundle


@draw.register(Run)
def _run(run: Run) -> Picture:
    title = f"Run of {run.name}: {tally(run.findings)}"
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in run.messages.counts().items())
    summary = note(f"{count_of(len(run.messages), 'message')} on {run.arch}{': ' * bool(kinds)}{kinds}.")
    panels = [summary, findings_panel(run.findings), _cost(run)]
    if run._traced and len(run.messages):
        return _Report(Trace(run), title, *panels)
    return Picture(title, *panels, None if run._traced else note("With trace=True you can step through them."))


def _cost(run: Run) -> Panel:
    cost = run.cost
    costliest = sorted(cost.by_line, key=lambda at: (cost.by_line[at].bytes_requested, cost.by_line[at].flops))
    lines = sorted(costliest[-_MOST_LINES:])
    fields = [field for field in _COLUMNS if getattr(cost.total, field)]

    def counts(each: Any) -> list[object]:
        return [count or "" for count in (sum(each.messages.values()), *(getattr(each, field) for field in fields))]

    rows = [[Party(*at).place, shortened(Party(*at).source, 52), *counts(cost.by_line[at])] for at in lines]
    shades = [(_BAR, cost.by_line[at].bytes_requested / (cost.total.bytes_requested or 1)) for at in lines]
    header = ["line", "source", "messages", *(_COLUMNS[field] for field in fields)]
    facts = [f"SLM: {cost.slm_bytes:,} bytes."]
    if cost.peak_register_bytes:
        facts.append(f"Registers: at most {cost.peak_register_bytes:,} bytes live, of {cost.register_budget_bytes:,}.")
    if len(lines) < len(costliest):
        facts.append(f"Only the {_MOST_LINES} costliest of {len(costliest):,} lines are listed.")
    return titled(
        "Cost by source line",
        table(header, [*rows, ["total", "", *counts(cost.total)]], left=(0, 1), shades=shades),
        note(" ".join(facts) + "\nA bar is the line's share of the bytes. These are counts, not a GPU's times."),
    )
