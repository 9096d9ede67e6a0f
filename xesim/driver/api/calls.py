"""Turns a call's raw words into a function's arguments, and its result or refusal into OpenCL's."""

from __future__ import annotations

import ctypes
import functools
import struct
import traceback
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

from xesim.driver.api.entry_points import ENTRY_POINTS
from xesim.driver.api.errors import Error, Refusal, require
from xesim.driver.api.objects import Object, is_inherited
from xesim.driver.process import Caller

# The upper half of a 32-bit argument's word is rubbish. A plain int is a pointer, a size_t or a bit field.
Uint: TypeAlias = Annotated[int, ctypes.c_uint32]
Int: TypeAlias = Annotated[int, ctypes.c_int32]
Answers: TypeAlias = Mapping[int, bytes | Callable[[], bytes]]
"""What a query gives, by the number that OpenCL has for it."""


class Order(NamedTuple):
    """The last three arguments of every call that enqueues: the events to wait for, and where to put its own."""

    awaited_count: int = 0
    awaited: int = 0
    event_target: int = 0


Function = TypeVar("Function", bound=Callable[..., Any])
_Handler: TypeAlias = Callable[[Caller, Sequence[int]], int]
_handlers: dict[str, _Handler] = {}
_OTHER_VENDORS = range(0x4000, 0x4100)
"""Queries that programs try on any GPU, and that Intel's do not answer either."""


def call(caller: Caller, entry: int, words: Sequence[int]) -> int:
    caller.entry = ENTRY_POINTS[entry]
    return _handlers[caller.entry](caller, words)


def is_answered(name: str) -> bool:
    """Those of Windows have places in the loader's table, and nothing else."""
    return name in _handlers


def entry(*names: str) -> Callable[[Function], Function]:
    """For an entry point that returns an error code."""

    def handle(invoke: Callable[[], Any], caller: Caller, _rest: Sequence[int]) -> int:
        return _outcome(caller, invoke)[0]

    return _registering(names, handle)


def creating(*names: str, has_error_code: bool = True) -> Callable[[Function], Function]:
    """For one that returns an object or a pointer, and writes its error code through its last argument."""

    def handle(invoke: Callable[[], Any], caller: Caller, rest: Sequence[int]) -> int:
        error, made = _outcome(caller, invoke)
        caller.channel.write(rest[0] * has_error_code, uints(error))
        return made.handle if isinstance(made, Object) else int(made)

    return _registering(names, handle)


def informing(*names: str) -> Callable[[Function], Function]:
    """For one that ends with a query, the room for its answer, and where to put the answer and its size."""

    def handle(invoke: Callable[[], Answers], caller: Caller, rest: Sequence[int]) -> int:
        return _outcome(caller, lambda: answer(caller, invoke(), rest[0] & 0xFFFFFFFF, *rest[1:4]))[0]

    return _registering(names, handle)


def answer(caller: Caller, answers: Answers, query: int, room: int, target: int, size_target: int) -> None:
    found = answers.get(query)
    if found is None:
        raise Refusal(Error.INVALID_VALUE, f"xesim has no answer to query {query:#x}" * (query not in _OTHER_VENDORS))
    value = found if isinstance(found, bytes) else found()
    require(not target or len(value) <= room)
    caller.channel.write(target, value)
    caller.channel.write(size_target, words(len(value)))


def counted(kind: type[Object], retain: str, release: str) -> None:
    """Makes the entry points that count an object's references."""

    @entry(retain)
    def retain_object(caller: Caller, handle: int) -> None:
        if not is_inherited(caller, handle):
            kind.find(caller, handle).references += 1

    @entry(release)
    def release_object(caller: Caller, handle: int) -> None:
        if not is_inherited(caller, handle):  # a forked process runs its parent's destructors when it ends
            kind.find(caller, handle).release(caller)


def refusing(reason: str, error: Error, *names: str, **error_code_places: int) -> None:
    """Makes entry points that always fail. Those that return an error code are given as words of `names`."""

    def refuse() -> None:
        raise Refusal(error, reason)

    def handler(caller: Caller, given: Sequence[int]) -> int:
        _outcome(caller, refuse)
        if caller.entry not in error_code_places:
            return error
        caller.channel.write(given[error_code_places[caller.entry]], uints(error))
        return 0

    _handlers.update(dict.fromkeys([*" ".join(names).split(), *error_code_places], handler))


def _registering(names: Sequence[str], handle: Callable[..., int]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        @functools.cache
        def kinds() -> list[Any]:
            hints = typing.get_type_hints(function, include_extras=True)
            return [kind for name, kind in hints.items() if name != "return"][1:]

        def handler(caller: Caller, given: Sequence[int]) -> int:
            def invoke() -> Any:
                return function(
                    caller, *(_decode(caller, kind, *given[at : at + 3]) for at, kind in enumerate(kinds()))
                )

            return handle(invoke, caller, given[len(kinds()) + 2 * (Order in kinds()) :])

        _handlers.update(dict.fromkeys(names, handler))
        return function

    return register


def _decode(caller: Caller, kind: Any, word: int, *following: int) -> Any:
    if kind is int:
        return word
    if kind is Order:
        return Order(word & 0xFFFFFFFF, *following)
    if typing.get_origin(kind) is Annotated:
        return kind.__metadata__[0](word).value
    return kind.find(caller, word)


def _outcome(caller: Caller, invoke: Callable[[], Any]) -> tuple[int, Any]:
    """The error code, and the result."""
    try:
        return 0, invoke()
    except Refusal as refusal:
        if refusal.reason:
            caller.checker.note(f"{caller.entry} returned CL_{refusal.error.name}: {refusal.reason}")
        return refusal.error, refusal.result
    except MemoryError as error:
        caller.checker.note(f"{caller.entry} returned CL_OUT_OF_HOST_MEMORY: {error or 'xesim ran out of memory'}")
        return Error.OUT_OF_HOST_MEMORY, 0
    except Exception:  # the program must get an answer, and the user the report
        caller.checker.fail(f"xesim itself failed in {caller.entry}:\n{traceback.format_exc().rstrip()}")
        return Error.OUT_OF_RESOURCES, 0


def uints(*numbers: int) -> bytes:
    return struct.pack(f"={len(numbers)}I", *(each & 0xFFFFFFFF for each in numbers))


def words(*numbers: int) -> bytes:
    """Handles, pointers, sizes and bit fields."""
    return struct.pack(f"={len(numbers)}Q", *numbers)


def text(value: str | bytes) -> bytes:
    return (value.encode(errors="surrogateescape") if isinstance(value, str) else value) + b"\0"


def read_properties(caller: Caller, address: int, known: Sequence[int], error: Error) -> dict[int, int]:
    """A list of names and values that ends with 0."""
    properties: dict[int, int] = {}
    while address and (name := caller.channel.read_words(address + 16 * len(properties), 1)[0]):
        require(name in known, error, f"xesim does not support property {name:#x}")
        require(name not in properties, error)
        properties[name] = caller.channel.read_words(address + 16 * len(properties) + 8, 1)[0]
    return properties


def listed(properties: Mapping[int, int], address: int) -> bytes:
    """The list as it was given at that address, which may have been null."""
    return words(*(each for pair in properties.items() for each in pair), 0) if address else b""
