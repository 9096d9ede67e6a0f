"""The programs that these tests run."""

import ast
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


def python(program, *arguments):
    return [sys.executable, str(PROGRAMS / f"{program}.py"), *arguments]


def functions_in(program, prefix):
    """Their names. Importing the program would run it."""
    nodes = ast.parse((PROGRAMS / f"{program}.py").read_text()).body
    return [each.name for each in nodes if isinstance(each, ast.FunctionDef) and each.name.startswith(prefix)]


def line_with(text, file="kernels.cl"):
    (number,) = (at for at, line in enumerate((PROGRAMS / file).read_text().splitlines(), 1) if text in line)
    return number
