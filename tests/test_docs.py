"""The README and the docs say what is so: their examples run, and what they name or link to exists.

Every `python` block runs, in order, with one namespace for each page, and an `output` block is what the one before it
printed. Of an `sh` block, the `xesim` commands run. A `py` block needs a cluster, and only has to parse.
"""

import ast
import importlib.util
import inspect
import operator
import os
import pathlib
import re
import shlex
import subprocess
import sys
import textwrap
import tomllib

import ml_dtypes
import numpy as np
import pytest

import xesim as xe
from tests.sources import execute
from tests.surface.reading import exports
from xesim.device.sycl import ocloc

ROOT = pathlib.Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "notebooks/README.md"]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
NEEDS = {
    "compiled.md": ["ocloc"],
    "compiled-findings.md": ["ocloc"],
    "devices.md": ["dpex"],
    "native.md": ["dpex", "ocloc"],
    "cuda.md": ["an NVIDIA GPU", "torch"],
}
IS_HERE = {
    "dpex": importlib.util.find_spec("numba_dpex"),
    "ocloc": ocloc.look_for(),
    "an NVIDIA GPU": os.environ.get("XESIM_TEST_DEVICE") == "cuda",
    "torch": importlib.util.find_spec("torch"),
}
TRAIN_STEP = """
import sys, numpy as np, xesim as xe
x = np.ones((int(sys.argv[2]), 64), np.float32)
xe.kernels.softmax(x, x)
"""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    return [(kind, textwrap.dedent(text)) for _, kind, text in FENCE.findall(read(page)) if kind in languages]


def commands(page):
    """The lines of the `sh` blocks, without the variables set in front of them."""
    lines = (line for _, text in blocks(page, "sh") for line in text.replace("\\\n", " ").splitlines())
    return [re.sub(r"^(\w+=\S+ )+", "", line) for line in lines]


def pages(having=read):
    return pytest.mark.parametrize("page", [*filter(having, PAGES)], ids=lambda page: str(page.relative_to(ROOT)))


def without_file_names(text):
    return re.sub(r"\w+\.py:", "", text)


@pytest.mark.filterwarnings("ignore::xesim.FindingWarning")
@pages(lambda page: blocks(page, "python"))
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    if lacking := [need for need in NEEDS.get(page.name, ()) if not IS_HERE[need]]:
        pytest.skip(f"these examples need {' and '.join(lacking)}")
    monkeypatch.chdir(tmp_path)
    namespace, printed = None, ""
    for kind, text in blocks(page, "python", "output"):
        if kind == "output":
            assert without_file_names(printed) == without_file_names(text)
        else:
            namespace = execute(tmp_path, text, namespace)
            printed = capsys.readouterr().out


@pytest.fixture
def users_files(tmp_path):
    """Those that the commands name."""
    values = np.random.default_rng(0).standard_normal((32, 80)).astype(np.float32)
    np.save(tmp_path / "reference.npy", values[:, :64])
    values[:, :64].tofile(tmp_path / "cpu.bin")
    values.astype(ml_dtypes.bfloat16).tofile(tmp_path / "gpu.bin")
    (tmp_path / "train_step.py").write_text(TRAIN_STEP)
    return tmp_path


# selftest needs a device, and tests/device runs it. tests/driver runs exec. `make test-device` runs get-ocloc.
@pytest.mark.parametrize(
    "line", [each for page in PAGES for each in commands(page) if re.match("xesim (?!self|exec|get-ocloc)", each)]
)
def test_the_commands_run(line, users_files):
    words = shlex.split(line, comments=True)
    done = subprocess.run([sys.executable, "-m", *words], cwd=users_files, capture_output=True, text=True)
    assert done.returncode == line.endswith("# status 1"), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout or done.stderr


@pages()
def test_what_a_page_names_exists(page):
    text = read(page)
    for name in set(re.findall(r"\bxe\.((?:kernels\.|view\.)?[A-Za-z]\w*)", text)):
        operator.attrgetter(name)(xe)
    for _, example in blocks(page, "py"):
        ast.parse(example)
    targets = re.findall(r"^([\w-]+):", read(ROOT / "Makefile"), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)", "`".join([text, *commands(page)]))) <= set(targets)
    extras = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    assert {each for given in re.findall(r'install "\.\[(.*?)\]"', text) for each in given.split(",")} <= set(extras)
    modules = re.findall(r"python -m ((?:benchmarks|tests|xesim)[\w.]*)", text)
    assert all(importlib.util.find_spec(each) for each in modules)


@pages()
def test_the_keywords_in_its_signatures_exist(page):
    functions = {name.rpartition(".")[2]: each for name, each in exports().items() if callable(each)}
    for name, arguments in re.findall(r"`(?:xe\.|kernels\.)?(\w+)\(([^`()]*)\)`", read(page)):
        parameters = inspect.signature(functions[name]).parameters if name in functions else None
        if parameters is not None:
            is_a_launch = "options" in parameters
            known = {*parameters, *(inspect.signature(xe.launch).parameters if is_a_launch else ())}
            assert set(re.findall(r"(\w+)=", arguments)) <= known, name


def test_every_export_is_in_the_docs():
    words = set(re.findall(r"\w+", "\n".join(map(read, PAGES))))
    assert [name for name in exports() if name.rpartition(".")[2].removesuffix("_reference") not in words] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pages()
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", read(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in read(ROOT / "README.md")] == []
