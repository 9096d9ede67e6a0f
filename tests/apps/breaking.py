"""The `xesim` command with an instruction broken on purpose: `python -m tests.apps.breaking OPCODE exec -- PROGRAM`.

A program can say that it passed when no kernel did its work, since zeros equal zeros. So each one that is tested must
also fail when an instruction that it needs is broken. OPCODE is a regular expression for whole opcodes of vISA.
"""

import re
import sys

from xesim.cli.main import main
from xesim.hardware.dtypes import uint8
from xesim.ir import operations as ops
from xesim.visa.block_shapes import Unshaped
from xesim.visa.step import Step

ADDED = 0x21
"""It changes the exponent of any float. Unlike a flipped bit, it does not cancel when a value is spoiled twice."""


def break_instructions(opcodes):
    """Every byte is wrong that they put in a register, or that they store or give to an atomic.

    Zeros are spared, so that a program whose data is all zeros still passes, and so its test fails.
    """
    write, write_raw, send, send_unshaped = Step.write, Step.write_raw, Step.send, Unshaped.send

    def spoil(step, value):
        if not re.fullmatch(opcodes, step.statement.opcode):
            return value
        build = step.build
        data = build.view(value, uint8)
        spoiled = build.compute("select", build.compute("eq", data, 0), data, build.compute("add", data, ADDED))
        return build.view(spoiled, value.dtype)

    def send_spoiled(step, op, address, *operands, **result):
        if op.writes:
            data = -2 if isinstance(op, ops.SendAtomic) else -1  # an atomic's last is the value that it expects
            operands = list(operands)
            operands[data] = spoil(step, operands[data])
        send(step, op, address, *operands, **result)

    def send_unshaped_spoiled(step, op, shape, operands, result):
        *where, last = operands
        send_unshaped(step, op, shape, (*where, spoil(step, last) if op.writes else last), result)

    Step.write = lambda step, operand, value, *rest, **named: write(step, operand, spoil(step, value), *rest, **named)
    Step.write_raw = lambda step, operand, value: write_raw(step, operand, spoil(step, value))
    Step.send, Unshaped.send = send_spoiled, send_unshaped_spoiled


if __name__ == "__main__":
    break_instructions(sys.argv[1])
    sys.exit(main(sys.argv[2:]))
