"""What a notebook keeps as the plain text of an error."""

from IPython.core.formatters import DisplayFormatter

import xesim as xe


def test_a_displayed_error_reads_as_its_findings():
    finding = xe.Finding(rule="slm-race", severity="error", message="it races", hint="Add a barrier.")
    shown, _ = DisplayFormatter().format(xe.KernelError([finding]))
    assert "error[slm-race]: it races\n  Add a barrier." in shown["text/plain"]
