"""Writes the rule table as the page `docs/rules.md`: `python -m xesim.hardware.rules.page > docs/rules.md`."""

from __future__ import annotations

from xesim.hardware.arch import ARCHS
from xesim.hardware.rules import SECTIONS, Rule

_HEAD = """# Rules

<!-- Made from the rule table by `python -m xesim.hardware.rules.page > docs/rules.md`. -->

Every id that a finding can carry. `xesim explain ID` prints one, and `allow=[ID]` accepts one in a launch.
A rule marked *refused* is a `ConfigError`, because XeTLA would not compile it.

Intel's own specification of these messages is not public. The rules come from public specifications, compilers and
libraries, and none was measured on a GPU for xesim. The sources are: the Khronos extensions `SPV_INTEL_2d_block_io`
and `cl_intel_subgroup_2d_block_io`; the vISA documents and sources of intel/intel-graphics-compiler (IGC); the ESIMD
extension of intel/llvm; intel/xetla; uxlfoundation/oneDNN; intel/intel-xpu-backend-for-triton (Triton);
intel/intel-extension-for-pytorch (IPEX); and intel/compute-runtime. "xesim" marks a rule of its own.
"""


def _row(rule: Rule) -> str:
    gpus = "all" if len(rule.archs) == len(ARCHS) else ", ".join(rule.archs)
    hint = rule.hint + f" *In a compiled kernel:* {rule.compiled_hint}" * bool(rule.compiled_hint)
    cells = (f"`{rule.id}`", rule.condition, gpus, "refused" if rule.refused else rule.severity, hint, rule.source)
    return "| " + " | ".join(cell.replace("2**24", "2²⁴") for cell in cells) + " |"


def page() -> str:
    header = "| Id | What must hold | GPUs | Kind | When it does not | Source |\n|---|---|---|---|---|---|"
    return "\n".join(
        [
            _HEAD,
            *(f"## {title}\n\n{header}\n" + "\n".join(map(_row, rules)) + "\n" for title, rules in SECTIONS.items()),
        ]
    )


if __name__ == "__main__":
    print(page(), end="")
