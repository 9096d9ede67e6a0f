"""The instructions of vISA that work from registers to registers."""

from __future__ import annotations

from xesim.visa.arithmetic import bits, floats, formats, integers, moves
from xesim.visa.arithmetic.operands import Handler, has_floats
from xesim.visa.step import Step
from xesim.visa.syntax import Null

_FOR_INTEGERS = integers.HANDLERS | bits.HANDLERS
_FOR_ANY_TYPE = moves.HANDLERS | formats.HANDLERS
_WITH_TWO_RESULTS = frozenset({"addc", "subb", "add3", "invm", "rsqtm"})


def _handle(step: Step) -> None:
    opcode, operands = step.statement.opcode, step.statement.operands
    if isinstance(operands[0], Null) and opcode not in _WITH_TWO_RESULTS:
        return
    # The last operand of dnscl is only for stochastic rounding.
    sources = operands[2:] if opcode in ("addc", "subb") else operands[1:-1] if opcode == "dnscl" else operands[1:]
    if any(isinstance(each, Null) for each in sources):
        step.refuse("%null has no value to compute with")
    is_float = has_floats(operands)
    handler = _FOR_ANY_TYPE.get(opcode) or (floats.HANDLERS if is_float else _FOR_INTEGERS).get(opcode)
    if handler is None:
        step.refuse(f"{opcode} does not take {'floats' if is_float else 'integers'}")
    handler(step)


HANDLERS: dict[str, Handler] = dict.fromkeys(_FOR_INTEGERS | floats.HANDLERS | _FOR_ANY_TYPE, _handle)
