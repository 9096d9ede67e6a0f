"""`disassemble`'s errors and its reading of assembly, neither of which needs Intel's compiler."""

import numpy as np
import pytest

import xesim as xe
from xesim.device.native.assembly import parse

ARGUMENTS = xe.kernels.copy, np.zeros((8, 32), np.float16), np.zeros((8, 32), np.float16)


def test_a_missing_ocloc_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("XESIM_OCLOC", str(tmp_path / "absent"))
    with pytest.raises(xe.DeviceError, match=r"XESIM_OCLOC is '.*absent', which is no program"):
        xe.disassemble(*ARGUMENTS)
    monkeypatch.delenv("XESIM_OCLOC")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(xe.DeviceError, match=r"there is none on the path.*xesim get-ocloc.*intel-ocloc"):
        xe.disassemble(*ARGUMENTS)


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo Unknown device; exit 3", "status 3:\nUnknown device"), ("exit 0", "gave no assembly")],
)
def test_an_ocloc_that_fails_is_quoted(script, message, monkeypatch, tmp_path):
    program = tmp_path / "my ocloc"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("XESIM_OCLOC", str(program))
    with pytest.raises(xe.DeviceError, match=message):
        xe.disassemble(*ARGUMENTS)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"arch": "a770"}, ValueError, "arch must be one of"),
        ({"lowering": "fast"}, ValueError, "lowering must be one of"),
        ({"device": "gpu"}, TypeError, "takes no device"),
        ({"debug": True}, ValueError, "debug=True"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        xe.disassemble(*ARGUMENTS, **options)


def test_instructions_messages_and_innermost_loops():
    assembly = parse("""
L0:
(W)     mov (1|M0)   r1.0<1>:d 0:w
L16:
        send.ugm (1|M0)  r4 r2 null:0 0x0 0x0  // wr:1+0, rd:16; load_block2d.ugm.d16v.a64.ca.ca.flat[A+(0x20,0x0)]
L32:
        dpas.8x8 (16|M0) r8:f r8:f r4:bf r20.0:bf
(W&f0.0) jmpi  L64
(~f1.0) goto.b (16|M0)  L64  L32
L64:
(W&f0.1) jmpi  L16
(W)     send.gtwy (1|M0) null r255 null:0 0x0 0x0 {EOT} // wr:1+0, rd:0; end of thread
        illegal
""")
    assert assembly.mix == {"mov": 1, "load_block2d": 1, "dpas": 1, "jmpi": 2, "goto": 1, "send": 1}
    assert assembly.messages == {"load_block2d.ugm.d16v.a64.ca.ca": 1}
    assert [each.mix for each in assembly.loops] == [{"dpas": 1, "jmpi": 1, "goto": 1}]


def test_a_message_of_cri_may_have_no_sizes_in_its_comment():
    assembly = parse("""
        sendg.ugm (1|M0) r4 r111:1 null:0 0x98803 {I@5,$15} // load_block2d.ugm.d16.a64.ca.ca.ca [src0]
        sendg.ugm (1|M0) null r2:1 null:0 0x98803 {$12} // rd:0 B; load_block2d.ugm.d16.a64.ca.ca.ca [src0]
    """)
    assert (assembly.mix, assembly.messages) == ({"load_block2d": 2}, {"load_block2d.ugm.d16.a64.ca.ca.ca": 2})
