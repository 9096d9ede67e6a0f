"""What OpenCL's objects have in common: a handle, and a count of references."""

from __future__ import annotations

import functools
from typing import ClassVar, Self

from xesim.driver.api.errors import Error, Refusal
from xesim.driver.process import DEVICE_SLOT, PLATFORM_SLOT, Caller


class Object:
    """It lasts while the program has a reference to it, or another object or a command holds it."""

    INVALID: ClassVar[Error]

    def __init__(self, caller: Caller, *parents: Object) -> None:
        self.handle = caller.process.new_handle()
        self.references, self._holds = 1, 0
        self.destructors: list[tuple[int, int]] = []
        """The program's functions, each with its argument."""
        self._parents = parents
        for parent in parents:
            parent.hold()
        caller.process.objects[self.handle] = self
        caller.publish(self.handle)

    @classmethod
    def find(cls, caller: Caller, handle: int, error: Error | None = None) -> Self:
        if isinstance(found := caller.process.objects.get(handle), cls):
            return found
        reason = "a forked process cannot use its parent's objects, on a real GPU either"
        raise Refusal(error or cls.INVALID, reason if is_inherited(caller, handle) else "")

    def hold(self) -> None:
        self._holds += 1

    def let_go(self, caller: Caller) -> None:
        self._holds -= 1
        self._end_if_unused(caller)

    def release(self, caller: Caller) -> None:
        if not self.references:
            raise Refusal(self.INVALID, "the object has been released more often than it was retained")
        self.references -= 1
        self._end_if_unused(caller)

    def _end_if_unused(self, caller: Caller) -> None:
        if self.references or self._holds:
            return
        del caller.process.objects[self.handle]
        for function, argument in reversed(self.destructors):
            caller.afterwards.append(functools.partial(caller.call_back, function, self.handle, argument))
        self.end(caller)
        for parent in self._parents:
            parent.let_go(caller)

    def end(self, caller: Caller) -> None:
        """Gives up what it has."""


def is_inherited(caller: Caller, handle: int) -> bool:
    return caller.process.is_forked and handle != 0 and handle not in caller.process.objects


def platform_handle(caller: Caller) -> int:
    return caller.process.handle_at(PLATFORM_SLOT)


def device_handle(caller: Caller) -> int:
    return caller.process.handle_at(DEVICE_SLOT)


def check_device(caller: Caller, handle: int, *, may_be_null: bool = False) -> None:
    if handle != device_handle(caller) and (handle or not may_be_null):
        raise Refusal(Error.INVALID_DEVICE)


def check_devices(caller: Caller, count: int, handles: int) -> None:
    if bool(count) != bool(handles):
        raise Refusal(Error.INVALID_VALUE)
    for handle in caller.channel.read_words(handles, count):
        check_device(caller, handle)
