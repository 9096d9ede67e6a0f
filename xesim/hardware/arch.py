"""The GPUs that xesim models, and the sizes that they share."""

from __future__ import annotations

from typing import Any

import attrs

CACHE_LINE_BYTES = 64
DPAS_ROWS = 8
DPAS_DEPTH_BYTES = 32
NAMED_BARRIERS = 32
SLM_ALIGNMENT_BYTES = 64


@attrs.frozen(cache_hash=True)
class Arch:
    """One GPU architecture.

    Attributes:
        name, title: What `arch=` takes, and Intel's name for the architecture.
        register_bytes: The size of one register.
        slm_bytes: The most that a work-group may have.
        has_block_2d, has_named_barriers: Whether it has 2D block messages, and named barriers.
        pitch_multiple_bytes: What the pitch of a 2D surface must be a multiple of.
        max_block_1d_bytes: The most that one 1D block message moves.
        dpas_n: The columns of one DPAS.
        max_vnni_width: The most columns that a VNNI load packs in one block, if its rows stay within 64 bytes.
        cores: The Xe-cores of its largest GPU, or of one stack of that. cri's are not public, so it is given pvc's.
        core_slm_bytes: What the work-groups on one Xe-core share.
        l1_writes_back: Whether a store with no hint stays in the L1 cache until a fence writes it out.
        has_mx_dpas: Whether DPAS takes fp8 and fp4 operands, and scales.
        has_more_float_atomics: Whether an atomic adds 16-bit floats in global memory, and fp32 in SLM.
    """

    name: str
    title: str
    register_bytes: int
    slm_bytes: int
    max_threads: int
    """In a work-group, with 128 registers a thread. With 256 registers it is half of this."""
    has_block_2d: bool
    has_named_barriers: bool
    pitch_multiple_bytes: int
    max_block_1d_bytes: int
    dpas_n: int
    max_vnni_width: int = 16
    cores: int = 64
    l1_writes_back: bool = False
    core_slm_bytes: int = 128 << 10
    has_mx_dpas: bool = False
    has_more_float_atomics: bool = False

    @property
    def register_budget_bytes(self) -> int:
        """A thread's 256 registers. With the usual 128 it has half."""
        return 256 * self.register_bytes

    def __str__(self) -> str:
        return self.name


_BMG = Arch("bmg", "Xe2", 64, 128 << 10, 64, True, True, 16, 512, 16, max_vnni_width=64, cores=20)
_XE3P: dict[str, Any] = {"has_mx_dpas": True, "has_more_float_atomics": True}  # IGC's Platform.hpp and GenX.td

ARCHS = {
    arch.name: arch
    for arch in (
        Arch("pvc", "Xe-HPC", 64, 128 << 10, 64, True, True, 8, 512, 16),
        _BMG,
        Arch("dg2", "Xe-HPG", 32, 64 << 10, 128, False, False, 16, 256, 8, cores=32, l1_writes_back=True),
        attrs.evolve(_BMG, name="lnl", cores=8),
        attrs.evolve(_BMG, name="ptl", title="Xe3", cores=12),
        attrs.evolve(_BMG, name="cri", title="Xe3p", cores=64, slm_bytes=384 << 10, core_slm_bytes=384 << 10, **_XE3P),
    )
}


def get_arch(arch: Arch | str) -> Arch:
    """The architecture named "pvc", "bmg", "dg2", "lnl", "ptl" or "cri"."""
    if isinstance(arch, Arch):
        return arch
    if not isinstance(arch, str) or arch not in ARCHS:
        raise ValueError(f"arch must be one of {', '.join(map(repr, ARCHS))}, not {arch!r}")
    return ARCHS[arch]
