"""How soon an answer comes: in a new process, and after an edit."""

import itertools
import os
import pathlib
import runpy
import subprocess
import sys
import tempfile
import time

import numpy as np
from xesim.kernels.norm import forward

from benchmarks.workloads import random_halves

_FIRST_LAUNCH = "import numpy as np, xesim as xe; a = np.ones((64, 64), np.float16); xe.kernels.copy(a, a.copy())"
_EDITS = ("* scale * factor", "* factor * scale", "* (scale * factor)", "/ (1 / scale) * factor")


def process_seconds() -> tuple[float, float]:
    """From starting Python to a first result: with an empty cache, and again."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(3):
            started = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", _FIRST_LAUNCH], env=environment, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return times[0], min(times[1:])


def edit_seconds() -> float:
    """The median time from running an edited copy of the layer norm's source to its checked result on 16 rows."""
    source, times = pathlib.Path(forward.__file__).read_text(encoding="utf-8"), []
    assert _EDITS[0] in source
    x, (gamma, beta) = random_halves(16, 1024), random_halves(2, 1024)
    with tempfile.TemporaryDirectory() as folder:
        for edit, number in zip(_EDITS, itertools.count()):
            path, out = pathlib.Path(folder, f"edit_{number}.py"), np.zeros_like(x)
            path.write_text(source.replace(_EDITS[0], edit), encoding="utf-8")
            started = time.perf_counter()
            runpy.run_path(str(path), run_name=f"{forward.__package__}.edited")["layer_norm"](x, gamma, beta, out)
            times.append(time.perf_counter() - started)
            assert out.any()
    return float(np.median(times[1:]))
