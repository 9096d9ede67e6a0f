"""Named barriers, which some of a work-group's threads signal and wait at."""

from __future__ import annotations

from xesim.hardware.arch import NAMED_BARRIERS
from xesim.hardware.choices import BarrierRole
from xesim.hardware.dtypes import int32
from xesim.ir import operations as ops
from xesim.ir.values import Value
from xesim.visa.step import Step
from xesim.visa.syntax import Variable

_ROLES = Variable("%barrier_roles", NAMED_BARRIERS * int32.itemsize)
"""The role in which the thread last signalled each barrier, which a wait does not state."""


def _nbarrier(step: Step) -> None:
    build = step.build
    fields = [build.convert(step.read(each, 1), int32) for each in step.statement.operands]
    match step.statement.suffixes, fields:
        case ("wait",), [number]:
            build.perform(ops.Wait(), number, step.thread.registers.gather(_ROLES, _role_offset(step, number), int32))
        case ("signal",), [number, threads]:
            signal(step, number, build.constant(BarrierRole.producer_consumer.code, int32), threads, threads)
        case ("signal",), [number, role, producers, consumers]:
            signal(step, number, role, producers, consumers)
        case _:
            step.refuse("xesim does not model such operands")


def signal(step: Step, number: Value, role: Value, producers: Value, consumers: Value) -> None:
    """The fields are int32."""
    step.thread.registers.scatter(_ROLES, _role_offset(step, number), role)
    step.build.perform(ops.Arrive(), number, role, producers, consumers)


def _role_offset(step: Step, number: Value) -> Value:
    return step.build.compute("mul", step.build.compute("and", number, NAMED_BARRIERS - 1), int32.itemsize)


HANDLERS = {"nbarrier": _nbarrier}
