"""What a binary's `.ze_info` section tells a driver of a kernel: its parameters, its payload and its memory."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import attrs

from xesim.hardware import dtypes
from xesim.visa.spirv_types import Elements

Space = Literal["global", "constant", "local", "value", "image", "sampler", "pipe"]

POINTER_BYTES = 8
_C_TYPES = {
    "bool": dtypes.bool_,
    "char": dtypes.int8,
    "uchar": dtypes.uint8,
    "short": dtypes.int16,
    "ushort": dtypes.uint16,
    "int": dtypes.int32,
    "uint": dtypes.uint32,
    "long": dtypes.int64,
    "ulong": dtypes.uint64,
    "half": dtypes.fp16,
    "float": dtypes.fp32,
    "double": dtypes.fp64,
}
_C_TYPE = re.compile(rf"(?:atomic_)?({'|'.join(_C_TYPES)})(2|3|4|8|16)?\*?")


@attrs.frozen
class Parameter:
    """One parameter of a compiled kernel."""

    name: str
    type_name: str
    """As the source has it, such as "float*" or "int4". SPIR-V may not say."""
    space: Space
    """Where it points, or "value"."""
    nbytes: int
    access: str = "NONE"
    qualifiers: str = "NONE"
    elements: Elements | None = None
    """The numbers that it is or points to, unless it is a struct."""
    may_be_unsigned: bool = False
    """Whether `elements` comes from SPIR-V, in which integers have no sign."""
    members: tuple[tuple[int, Parameter], ...] = ()
    """Of a struct: the pointers in it, each after its offset, as far as debug information tells."""
    is_size_known: bool = True
    """If not, `nbytes` goes only as far as the kernel reads. ESIMD's compiler does not give the size of a struct."""

    def takes(self, nbytes: int) -> bool:
        return nbytes == self.nbytes or (nbytes > self.nbytes and not self.is_size_known)

    def __str__(self) -> str:
        return " ".join(filter(None, ["" if self.space == "value" else self.space, self.type_name, self.name]))


class Field(NamedTuple):
    """A part of the payload that all threads share."""

    kind: str
    offset: int
    nbytes: int
    parameter: int
    """Its index, or -1."""
    source_offset: int
    """Where it lies in its parameter, if that is a struct that was taken apart."""
    mode: str
    slm_alignment: int


@attrs.frozen
class KernelInfo:
    name: str
    parameters: tuple[Parameter, ...]
    fields: tuple[Field, ...]
    thread_fields: tuple[Field, ...]
    """The part of the payload that differs between threads."""
    inline_bytes: int
    """So many of the first shared bytes have registers to themselves."""
    simd: int
    registers: int
    walk_order: tuple[int, ...]
    """The axes along which local ids count, fastest first."""
    required_local_size: tuple[int, ...] | None
    slm_bytes: int
    """What it declares itself, without its local arguments."""
    adds_slm_bytes: bool
    """Whether its code adds `slm_bytes` to the pointers that are its local arguments."""
    private_bytes: int
    scratch_bytes: int
    """Both are of one thread."""
    why_invalid: str
    required_simd: int = 0
    spill_bytes: int = 0
    """Of one thread."""


def read_kernel_info(kernel: Mapping[str, Any], described: Sequence[Mapping[str, str]]) -> KernelInfo:
    """From a kernel's entry and its `args_info`, in which every scalar is still a string."""
    environment, attributes = kernel["execution_env"], kernel.get("user_attributes") or {}
    simd, entries = int(environment["simd_size"]), kernel.get("payload_arguments") or []
    required = tuple(map(int, environment.get("required_work_group_size") or [0]))
    walk = map(int, environment.get("work_group_walk_order_dimensions") or [])
    memory = {"global": 0, "scratch": 0}
    for each in kernel.get("per_thread_memory_buffers") or []:
        if each["usage"] != "spill_fill_space":  # vISA comes before any register is spilled
            memory[each["type"]] += int(each["size"]) * (simd if each.get("is_simt_thread") == "true" else 1)
    return KernelInfo(
        name=kernel["name"],
        parameters=_read_parameters(entries, described),
        fields=tuple(map(_read_field, entries)),
        thread_fields=tuple(map(_read_field, kernel.get("per_thread_payload_arguments") or [])),
        inline_bytes=int(environment.get("inline_data_payload_size", 0)),
        simd=simd,
        registers=int(environment["grf_count"]),
        walk_order=tuple(dict.fromkeys([*walk, 0, 1, 2])),
        required_local_size=required if any(required) else None,
        slm_bytes=int(environment.get("slm_size", 0)),
        adds_slm_bytes=environment.get("slm_alloc_mode", "0") == "0",
        private_bytes=memory["global"],
        scratch_bytes=memory["scratch"],
        why_invalid=attributes.get("invalid_kernel", ""),
        required_simd=int(attributes.get("intel_reqd_sub_group_size", 0)),
        spill_bytes=int(environment.get("spill_size", 0)),
    )


def _read_field(entry: Mapping[str, str]) -> Field:
    return Field(
        entry["arg_type"],
        int(entry["offset"]),
        int(entry["size"]),
        int(entry.get("arg_index", -1)),
        max(int(entry.get("source_offset", 0)), 0),
        entry.get("addrmode", ""),
        int(entry.get("slm_alignment", 0)),
    )


def _read_parameters(
    entries: Sequence[Mapping[str, str]], described: Sequence[Mapping[str, str]]
) -> tuple[Parameter, ...]:
    """One that the kernel never uses may be missing from either list."""
    descriptions = {int(each["index"]): each for each in described}
    parts: dict[int, list[Mapping[str, str]]] = {}
    for entry in entries:
        if entry["arg_type"] in ("arg_bypointer", "arg_byvalue"):
            parts.setdefault(int(entry["arg_index"]), []).append(entry)
    count = max([*descriptions, *parts], default=-1) + 1
    return tuple(_read_parameter(index, parts.get(index, []), descriptions.get(index, {})) for index in range(count))


def _read_parameter(index: int, parts: Sequence[Mapping[str, str]], description: Mapping[str, str]) -> Parameter:
    type_name, _, size = description.get("type_name", "").partition(";")
    space: Any = description.get("address_qualifier", "__private").removeprefix("__").replace("private", "value")
    if parts:
        space = "pipe" if parts[0].get("is_pipe") == "true" else parts[0].get("addrspace", space)
    end = max((field.source_offset + field.nbytes for field in map(_read_field, parts)), default=0)
    c_type = _C_TYPE.fullmatch(type_name.replace("unsigned ", "u"))
    return Parameter(
        name=description.get("name") or f"arg{index}",
        type_name=type_name,
        space=space,
        nbytes=POINTER_BYTES if space != "value" else int(size) if size.isdigit() else end,
        access=description.get("access_qualifier", "NONE"),
        qualifiers=description.get("type_qualifiers", "NONE"),
        elements=Elements(_C_TYPES[c_type[1]], width=int(c_type[2] or 1)) if c_type else None,
        is_size_known=space != "value" or size.isdigit(),
    )
