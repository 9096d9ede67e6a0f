"""`xesim selftest`: it passes on a right lowering, fails on a wrong one, and says what it tested."""

import pytest

import xesim as xe
from tests.device.native import specification as spec
from tests.device.native.conftest import CPU
from tests.device.native.test_shapes import UNUSED
from xesim.cli.main import main
from xesim.cli.selftest import command, probes
from xesim.cli.selftest.checks import all_checks
from xesim.device.native import block_2d, dpas
from xesim.device.native.shapes import choose_cover
from xesim.device.sycl.device import SyclDevice

STORE = "2D store d32 1x16"


@pytest.fixture
def selftest(capsys):
    def run(*words, device=CPU):
        status = main(["selftest", "--device", device, *words])
        printed = capsys.readouterr()
        return status, printed.out or printed.err

    return run


def test_on_a_cpu_it_says_what_it_did_not_test(selftest):
    status, report = selftest("--only", "barrier")
    assert status == 0
    for text in ("opencl:cpu", "lowering  portable", "This is no Intel GPU", "2 of 2 checks agree", "by 0 of Intel's"):
        assert text in report


def test_it_passes_with_the_native_lowering(selftest, pretend):
    pretend()
    status, report = selftest("--only", STORE)
    assert status == 0
    assert "lowering  native" in report
    assert "went as the one instruction that they stand for" in report
    assert "This is no Intel GPU" in report


def test_it_fails_when_the_pieces_of_a_message_are_misplaced(selftest, pretend, monkeypatch):
    pretend()
    right = block_2d._corner
    monkeypatch.setattr(
        block_2d,
        "_corner",
        lambda code, op, piece, x, y: right(code, op, type(piece)(piece.verb, piece.block, 0, 0), x, y),
    )
    status, report = selftest("--only", STORE)
    assert status == 1
    details = report.partition(f"WRONG: {STORE}")[2]
    assert [line.split(",")[0].strip() for line in details.splitlines() if "WRONG" in line] == ["height 7"]
    assert "intel_sub_group_2d_block_write_32b_4r16x1c" in details
    assert "0 of 1 checks agree with the simulator, 1 failed" in report


def test_it_fails_when_dpas_has_the_wrong_type(selftest, pretend, monkeypatch):
    pretend()
    monkeypatch.setitem(dpas._NAMES, xe.fp16, "bf16")
    status, report = selftest("--only", "DPAS fp16")
    assert (status, report.count(" rows, in ")) == (1, 8)


def test_a_check_that_cannot_be_built_is_reported_and_the_rest_go_on(selftest, monkeypatch):
    def refuse(*_):
        raise xe.DeviceError("the compiler refused the kernel")

    monkeypatch.setattr(SyclDevice, "build", refuse)
    status, report = selftest("--only", "barrier")
    assert (status, report.count("the compiler refused the kernel")) == (1, 2)


def test_an_interrupt_leaves_the_report_so_far(selftest, monkeypatch):
    def interrupt(check, real=command._try, **options):
        if check.name == "named barrier":
            raise KeyboardInterrupt
        return real(check, **options)

    monkeypatch.setattr(command, "_try", interrupt)
    status, report = selftest("--only", "barrier")
    assert status == 130
    assert "1 of 2 checks agree with the simulator, 0 failed, 1 not run" in report


@pytest.mark.parametrize(
    ("words", "device", "message"),
    [
        ((), "gpu:99", "no device matches 'gpu:99'. Found: "),
        ((), "gpu:99", "An Intel GPU needs the system's compute driver"),
        ((), "sim", "compares a device with the simulator"),
        (("--lowering", "native"), CPU, "needs an Intel GPU"),
        (("--only", "nothing"), CPU, "no check has 'nothing' in its name"),
    ],
)
def test_bad_input(words, device, message, selftest):
    status, text = selftest(*words, device=device)
    assert status == 2
    assert message in text


@pytest.mark.parametrize("arch", ["pvc", "dg2"])
def test_every_check_is_legal_and_has_a_name_for_each_output(arch):
    for check in all_checks(xe.get_arch(arch)):
        options = {name: value for name, value in check.options.items() if name != "tolerance"}
        if isinstance(check.function, xe.Kernel):
            run = xe.launch(check.function, *check.args, arch=arch, **options)
        else:
            run = check.function(*check.args, arch=arch, **options)
        written = [each for each in run.program.written if each.space is xe.MemSpace.global_]
        assert len(written) == len(check.parts), check.name


def test_the_checks_reach_every_2d_builtin():
    reached = set()
    for check in all_checks(xe.get_arch("pvc")):
        if check.function in (probes.load_2d, probes.store_2d):
            *_, blocks, unit = check.args
            for block in blocks:
                covers = [choose_cover("load" if check.function is probes.load_2d else "store", block, unit.itemsize)]
                covers += [choose_cover("prefetch", block, None)] * (
                    check.function is probes.load_2d and not (block.vnni or block.transpose)
                )
                reached |= {piece.name for cover in covers if cover for piece in cover.pieces}
    assert reached == spec.FUNCTIONS_2D.keys() - {UNUSED}
