"""`launch`: runs a kernel."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from xesim.analysis.deadlocks import describe_deadlocks
from xesim.analysis.faults import findings_in
from xesim.analysis.probes import printed_text
from xesim.engine.assembly.expand import Options
from xesim.engine.execute import Interrupted, execute
from xesim.engine.grid import Grid
from xesim.engine.log import Log
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import int32
from xesim.hardware.findings import Finding
from xesim.hardware.rules import RULES
from xesim.ir.program import Program
from xesim.lang.context import current_if_any
from xesim.lang.frames import user_traceback
from xesim.lang.kernel import Kernel
from xesim.runtime.arguments import Arguments
from xesim.runtime.debug import DebugLaunch
from xesim.runtime.options import Checks, count_workers, make_grid
from xesim.runtime.programs import get_program
from xesim.runtime.run import KernelError, Run, raise_on_errors, read_only_error


def launch(
    kernel: Kernel[Any],
    /,
    *args: Any,
    groups: int | Sequence[int] = 1,
    threads: int | Sequence[int] = 1,
    arch: str = "pvc",
    check: str = "raise",
    allow: Iterable[str] = (),
    mend: Iterable[str] = (),
    trace: bool = False,
    debug: bool = False,
    only_groups: Iterable[int | Sequence[int]] | None = None,
    schedule: int | None = None,
    device: str = "sim",
    workers: int | None = None,
) -> Run:
    """Runs a kernel on its arguments, in place.

    An array becomes a `Pointer` and a number a run-time scalar. Tuples, dataclasses and attrs instances convert
    field by field. Everything else, and whatever is annotated `Const`, is known while tracing.

    Args:
        groups, threads: An int, or up to three of them with the fastest axis last.
        arch: "pvc", "bmg" or "dg2".
        check: "raise" raises `KernelError` after a run with errors, and "report" only lists findings.
            "off" looks for none, and is still memory-safe.
        allow: Ids of rules to accept.
        mend: Ids of XeTLA's defects to repair, to confirm a diagnosis.
        trace: Keeps every message, and the register bytes that it moved, in `run.messages`.
        debug: Runs the function as plain Python, once per thread, so that `print`, `pdb` and `.numpy()` work.
        only_groups: Runs just these work-groups, given by linear id or by position.
        schedule: A seed that picks another legal interleaving, message by message.
        device: Where it runs.
        workers: How many cores to use. By default, all.
    """
    started = time.perf_counter()
    if not isinstance(kernel, Kernel):
        raise TypeError(f"launch takes a function decorated with @xe.kernel, not {kernel!r}")
    if device != "sim":
        raise ValueError(f'device must be "sim", the simulator, not {device!r}')
    if (context := current_if_any()) is not None and context.is_tracing:
        raise TypeError("a kernel cannot launch another; call it as a function")
    checks = Checks(arch, check, allow, mend)
    grid, workers = make_grid(groups, threads, only_groups, schedule, checks.arch), count_workers(workers)
    arguments = Arguments(kernel, args)
    ranges = [
        [arguments.add_scalar(f"get_{name}_range({axis})", count, int32) for axis, count in enumerate(counts)]
        for name, counts in (("group", grid.groups), ("local", grid.threads))
    ]
    options = Options(checked=checks.are_on, trace=bool(trace), yield_at_messages=schedule is not None)
    program, refusals = None, list[Finding]()
    try:
        if debug:
            log = DebugLaunch(kernel, arguments, ranges, grid, checks, options).run()
        else:
            program = get_program(kernel, arguments, ranges, checks)
    except (Exception, KeyboardInterrupt) as error:
        raise error.with_traceback(user_traceback(error.__traceback__)) from None
    if program is not None:
        refusals = _check_fit(program, checks)
        log = Log() if refusals else _simulate(program, arguments, grid, options, workers)
    findings = refusals or (findings_in(log, checks.allow) if checks.are_on else [])
    run = Run(kernel.__name__, program, log, findings, time.perf_counter() - started, traced=options.trace)
    if log.deadlocks and not checks.are_on:
        warnings.warn(f"work-groups were abandoned: {describe_deadlocks(log)[0]}", RuntimeWarning, stacklevel=2)
    if refusals and check == "off":
        raise KernelError(findings, run)
    if check == "raise":
        raise_on_errors(findings, run)
    return run


def _check_fit(program: Program, checks: Checks) -> list[Finding]:
    """Why no GPU of this kind could launch the program, if that is so."""
    if program.slm_bytes <= checks.arch.slm_bytes or "slm-size" in checks.allow:
        return []
    last = program.buffers[-1]
    message = f"the kernel declares {program.slm_bytes:,} bytes of SLM, and {checks.arch} has {checks.arch.slm_bytes:,}"
    return [attrs.evolve(RULES["slm-size"].finding(message), buffer=last.name, file=last.file, line=last.line)]


def _simulate(program: Program, arguments: Arguments, grid: Grid, options: Options, workers: int) -> Log:
    written = {buffer for op in program.messages if op.writes for buffer in op.buffers}
    for buffer in program.buffers:
        is_stored_to = buffer in written and buffer.space is MemSpace.global_
        if is_stored_to and not arguments.arrays[buffer.index].memory.array.flags.writeable:
            raise read_only_error(f"argument {buffer.name}")
    parameters = {value: arguments.scalars[name][1] for name, value in program.parameters.items()}
    try:
        log = execute(program, [each.memory for each in arguments.arrays], parameters, grid, options, workers)
    except Interrupted as interrupt:
        sys.stdout.write(printed_text(interrupt.log))
        raise KeyboardInterrupt(*interrupt.args) from None
    sys.stdout.write(printed_text(log))
    return log
