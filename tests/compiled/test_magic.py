"""The `%%opencl` magic, in a real IPython."""

import subprocess
import sys

import pytest

CELLS = [
    "import numpy as np, xesim as xe; n = 2",
    "%%opencl mine --arch bmg -DSTEP={n}\nkernel void skip(global int *x) {\n    x[STEP * get_global_id(0)] = 1;\n}\n",
    "print(mine); print(xe.launch(mine['skip'], np.zeros(4, np.int32), global_size=4, check='report').findings[0])",
    "%%opencl mine\nkernel void skip() { oops; }",
    "print('mine' in globals())",
    "%%opencl not-a-name\nkernel void k() {}",
]


def test_a_cell_becomes_a_module_and_findings_show_its_lines(tmp_path):
    pytest.importorskip("IPython")
    script = f"from IPython import InteractiveShell\nfor cell in {CELLS!r}: InteractiveShell.instance().run_cell(cell)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "<Module for bmg, with skip>" in done.stdout
    assert ":3  x[STEP * get_global_id(0)] = 1;" in done.stdout
    assert done.stdout.endswith("False\n")
    assert ":2:22: error: use of undeclared identifier 'oops'" in done.stderr
    assert "'not-a-name' cannot be the name of a variable" in done.stderr
