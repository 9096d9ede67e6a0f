"""Traces a kernel for a launch, unless nothing that it depends on has changed."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any

from xesim.engine.forking import safe_across_fork
from xesim.hardware.choices import MemSpace
from xesim.hardware.dtypes import int32
from xesim.ir.program import Ids, Program
from xesim.ir.values import Buffer, Value
from xesim.lang.item import NdItem
from xesim.lang.kernel import Kernel
from xesim.lang.numeric import Scalar
from xesim.lang.tracing.fingerprint import Fingerprinter
from xesim.lang.tracing.trace import trace
from xesim.lang.tracing.tracer import Tracer
from xesim.runtime.arguments import Arguments, Maker
from xesim.runtime.options import Checks

_KEPT_PER_KERNEL = 64

_lock = safe_across_fork(threading.RLock())  # tracing winds the user's objects back and forth


class _Traces:
    def __init__(self) -> None:
        self.programs: dict[Hashable, Program] = {}
        self.fingerprinter = Fingerprinter()


class _Symbols:
    def __init__(self, arguments: Arguments) -> None:
        self.parameters = {name: Value(dtype) for name, (dtype, _) in arguments.scalars.items()}
        self.buffers = [
            Buffer(each.name, index, MemSpace.global_, each.dtype) for index, each in enumerate(arguments.arrays)
        ]

    def scalar(self, name: str) -> Scalar:
        return Scalar(self.parameters[name])

    def buffer(self, index: int) -> Buffer:
        return self.buffers[index]


def get_program(kernel: Kernel[Any], arguments: Arguments, ranges: list[list[Maker]], checks: Checks) -> Program:
    """`ranges` makes the launch's numbers of groups and of threads."""

    def key() -> Hashable:
        return checks.arch, checks.mend, *arguments.form, kernel._traces.fingerprinter.of(kernel, *arguments.known)

    with _lock:
        kernel._traces = kernel._traces or _Traces()
        programs: dict[Hashable, Program] = kernel._traces.programs
        wanted = key()
        program = programs.pop(wanted, None)
        if program is None:
            program = _trace(kernel, arguments, ranges, checks)
            wanted = key()  # tracing may have changed globals, which is no reason to trace again
        programs[wanted] = program
        if len(programs) > _KEPT_PER_KERNEL:
            del programs[next(iter(programs))]
        return program


def _trace(kernel: Kernel[Any], arguments: Arguments, ranges: list[list[Maker]], checks: Checks) -> Program:
    tracer = Tracer(checks.arch, checks.mend, len(arguments.arrays))
    symbols = _Symbols(arguments)
    ids = Ids(*(tuple(Value(int32) for _ in range(len(each) + 1)) for each in ranges))

    def call() -> object:
        counts = (tuple(make(symbols) for make in each) for each in ranges)
        item = NdItem(tuple(map(Scalar, ids.group)), tuple(map(Scalar, ids.local)), *counts)
        return kernel(item, *arguments.make(symbols))

    return trace(kernel, tracer, call, symbols.parameters, ids, symbols.buffers)
