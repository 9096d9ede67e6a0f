"""The public surface is what `surface.txt` says, and all of it is described."""

import enum
import pathlib

import pytest

import xesim as xe
from tests.surface import reading

PINNED = pathlib.Path(__file__).with_name("surface.txt")
SURFACE = reading.surface()


def test_nothing_is_added_withdrawn_or_changed_by_accident():
    """Users rely on every line. To add to it, run `python -m tests.surface.reading > tests/surface/surface.txt`."""
    assert list(reading.lines()) == PINNED.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("name", SURFACE)
def test_a_name_and_its_members_have_docstrings(name):
    subject = SURFACE[name]
    assert reading.docstring_of(name, subject)
    if reading.is_ours(subject) and not issubclass(subject, enum.Enum):
        assert [member for member in reading.members(subject) if not reading.is_described(subject, member)] == []


def test_completion_offers_only_public_names():
    assert set(dir(xe)) == {*xe.__all__, "kernels", "view"}


def test_int_can_be_part_of_an_annotation():
    @xe.kernel
    def show(item, number: xe.Int | None):
        xe.probe("number", number + 1)

    assert xe.launch(show, 2).probes["number"][0].value == 3
