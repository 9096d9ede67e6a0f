"""Follows the advice for each race of a faulty kernel, in its source, and sees whether that race goes."""

import contextlib
import functools
import importlib
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import xesim as xe
from tests.advice import racy_kernels
from tests.advice.editing import Sources, follow
from tests.kernels import catalog

RACES = ("slm-race", "global-race", "nbarrier-missing-fence", "stale-read", "unflushed-release")
HANGS = ("barrier-divergence", "nbarrier-deadlock", "nbarrier-zero-alias", "no-progress")
LIBRARY = Path(xe.kernels.__file__).parent

_SYNC = re.compile(r" +(xe\.barrier|xe\.fence|[\w.]+\.arrive_wait)\(")
_serial = itertools.count()


class Attempt(NamedTuple):
    finding: str
    steps: set
    is_mended: bool


@contextlib.contextmanager
def imported(texts):
    """A new package with these files."""
    name = f"edited_{next(_serial)}"
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(sys, "path", [folder, *sys.path]):
        for file, text in texts.items():
            path = Path(folder, name, file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        yield importlib.import_module(name)
    for each in [each for each in sys.modules if each.split(".")[0] == name]:
        del sys.modules[each]


def _place(party):
    return re.sub(r".*edited_\d+/", "", party.file), party.line


def _places(finding):
    return [_place(finding), _place(finding.other)]


def attempts(texts, launch, named_barrier=None):
    """One for each race of `launch(package)`."""
    with imported(texts) as package:
        races = [(each, str(each)) for each in launch(package).findings if each.rule in RACES]
    for race, text in races:
        places = _places(race)
        hint = re.sub(r"\w+\.py", lambda match: _file_called(match[0], texts), race.hint)
        hint = re.sub(r"line (\d+) of (\w+)\b(?!/|\.py)", lambda match: _place_in(*match.groups(), texts), hint)
        sources = Sources({name: texts[name] for name in texts if name in hint or name in dict(places)})
        lines = {(name, body[at].lineno) for name, line in places for body, at in sources.around(name, line)[-1:]}
        steps = follow(hint, sources, *places[0], named_barrier)
        edited, origins = sources.render()
        with imported(texts | edited) as package:
            after = launch(package).findings

        left = [
            each
            for each in after
            if each.rule in RACES and each.buffer == race.buffer and set(map(origins.get, _places(each))) == lines
        ]
        yield Attempt(text, steps, not left and not any(each.rule in HANGS for each in after))


def _file_called(name, texts):
    return next(each for each in texts if os.path.basename(each) == name)


def _place_in(line, function, texts):
    (name,) = (name for name, text in texts.items() if f"def {function}(" in text)
    return f"{name}:{line}"


def generated(seed, **options):
    texts = {"__init__.py": racy_kernels.write_kernel(seed)}
    return list(attempts(texts, lambda package: racy_kernels.launch(package, **options)))


_IN_A_LOOP = """\
import numpy as np
import xesim as xe
from .reduction import group_reduce

@xe.kernel
def totals(item, out, rounds: int):
    for step in range(rounds):
        total = group_reduce(item, item.get_local_id(0) + step, "sum", 4)
        xe.store_block(out + 4 * step + item.get_local_id(0), total)

def launch(**options):
    return xe.launch(totals, np.zeros(12, np.int32), 3, threads=4, **options)
"""
"""The second barrier of `group_reduce` is needed only in a loop."""
LIBRARY_CASES = {case.name: case for case in catalog.CASES} | {"group-reduce-in-a-loop": None}


def _library_texts():
    texts = {str(path.relative_to(LIBRARY)): path.read_text() for path in sorted(LIBRARY.rglob("*.py"))}
    return texts | {"in_a_loop.py": _IN_A_LOOP}


def _launch_case(package, name, **options):
    if LIBRARY_CASES[name] is None:
        return importlib.import_module(f"{package.__name__}.in_a_loop").launch(**options)
    with mock.patch.object(catalog, "kernels", package):
        return LIBRARY_CASES[name].make()(**options)


def library_syncs(case):
    """The (file, line) of each barrier and fence that a case reaches."""
    texts = _library_texts()
    with imported(texts) as package:
        reached = {_place(each) for each in _launch_case(package, case, trace=True).barriers}
    return sorted((file, line) for file, line in reached if _SYNC.match(texts[file].split("\n")[line - 1]))


def library_mutant(case, file, line, **options):
    """The attempts for a case of the library, with the statement at this line dropped."""
    texts = _library_texts()
    lines = texts[file].split("\n")
    named_barrier = re.search(r"(\S+)\.arrive_wait", lines[line - 1])
    lines[line - 1] = re.sub(r"\S.*", "pass", lines[line - 1], count=1)
    launch = functools.partial(_launch_case, name=case, check="report", **options)
    return list(attempts(texts | {file: "\n".join(lines)}, launch, named_barrier and named_barrier[1]))
