"""The CPU that this process runs on, as LLVM sees it."""

from __future__ import annotations

from typing import NamedTuple

import llvmlite.binding as llvm
from numba.core import codegen, config

from xesim.ir.emitter import Llvm


class Host(NamedTuple):
    triple: str
    cpu: str
    features: str

    @classmethod
    def find(cls) -> Host:
        """Follows numba's choice of CPU, so that `NUMBA_CPU_NAME=generic` holds for all of the engine."""
        codegen.initialize_llvm()
        features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
        return cls(llvm.get_process_triple(), config.CPU_NAME or llvm.get_host_cpu_name(), features)

    def new_jit(self) -> Llvm:
        """Machine code lives for as long as the JIT that it was added to."""
        target = llvm.Target.from_triple(self.triple)
        machine = target.create_target_machine(cpu=self.cpu, features=self.features, opt=2, jit=True)
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
