"""Making a program pauses the garbage collector, and leaves it as it was."""

import gc

import pytest

from xesim.ir.collector import without_collecting


@pytest.mark.parametrize("was_on", [True, False])
def test_the_collector_is_left_as_it_was_even_by_an_error(was_on):
    seen = []

    @without_collecting()
    def refuse():
        seen.append(gc.isenabled())
        raise ValueError("not modelled")

    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(ValueError, match="not modelled"):
            refuse()
        seen.append(gc.isenabled())
    finally:
        gc.enable()
    assert seen == [False, was_on]
