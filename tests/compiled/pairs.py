"""The faulty kernels of `faults/`, each with its mended twin: how to launch them, and what the finding must say."""

import functools
import re
from pathlib import Path

import attrs
import numpy as np

import xesim as xe

FOLDER = Path(__file__).parent / "faults"


@functools.cache
def module(file, faulty, arch="bmg"):
    return xe.Module.from_opencl(FOLDER / file, arch=arch, options=f"-cl-std=CL3.0 -DFAULTY={int(faulty)}")


@attrs.frozen
class Pair:
    kernel: str
    rule: str
    arguments: object
    """Makes them, for the faulty kernel or for its twin."""
    says: tuple = ()
    options: dict = attrs.Factory(dict)
    arch: str = "bmg"
    also: str | None = None
    """A rule that cannot but be broken too."""

    @property
    def file(self):
        return next(each for each in FOLDER.glob("*.cl") if f"kernel void {self.kernel}(" in each.read_text())

    def line_marked(self, mark):
        """Between the end of the kernel before, and its own end."""
        lines = self.file.read_text().splitlines()
        starts = [at for at, each in enumerate(lines) if each.startswith("kernel void ")]
        ends = [0, *(lines.index("}", each) for each in starts)]
        own = next(at for at, each in enumerate(starts) if f" {self.kernel}(" in lines[each])
        marked = (at for at in range(ends[own], ends[own + 1]) if re.search(rf"  // [!? ]*\{mark}", lines[at]))
        return next((at + 1 for at in marked), None)

    def launch(self, faulty, **options):
        kernel = module(self.file.name, faulty, self.arch)[self.kernel]
        options = {"global_size": 64, "local_size": 64, "check": "report"} | self.options | options
        return xe.launch(kernel, *self.arguments(faulty), **options)


PAIRS = []


def pair(kernel, rule, arguments, *says, arch="bmg", also=None, **options):
    PAIRS.append(Pair(kernel, rule, arguments, says, options, arch, also))


def floats(*shape):
    return np.ones(shape, np.float32)


def ints(*shape):
    return np.zeros(shape, np.int32)


def one_array(_):
    return [floats(64)]


def two_arrays(_):
    return floats(64), floats(64)


N = np.int32
TWO_LONE_WORK_ITEMS = {"global_size": 2, "local_size": 1}

pair(
    "unguarded",
    "global-out-of-bounds",
    lambda _: (floats(100), floats(100), N(100)),
    "work-item 100 writes y[100], past the end of y",
    global_size=128,
)
pair(
    "left_neighbour",
    "global-out-of-bounds",
    lambda _: (floats(4, 32), floats(4, 32)),
    "work-item (0, 0) reads x[-1, 31], before the start of x",
    global_size=(32, 4),
    local_size=(16, 2),
)
pair(
    "one_per_group",
    "global-out-of-bounds",
    lambda _: (floats(2), floats(128)),
    "reads 4 bytes past the end of scales, from scales[2]",
    "group 1 (work-items 64 to ",
    global_size=128,
)
pair("through_a_helper", "global-out-of-bounds", two_arrays, "work-item 63 reads x[64]", "called from through_a_helper")
pair(
    "through_a_call",
    "global-out-of-bounds",
    lambda _: (floats(64), floats(64), N(2)),
    "work-item 63 reads x[64]",
    "through_a_call at memory.cl",
)
pair("optional_bias", "global-out-of-bounds", lambda _: (None, floats(64)), "address 0x0", "the argument bias is null")
pair(
    "ignores_the_pitch",
    "view-out-of-bounds",
    lambda _: (floats(4, 24)[:, :16], N(24)),
    "work-item (0, 1) writes y[0, 16], between the elements",
    global_size=(16, 4),
    local_size=(16, 4),
)
pair(
    "casts_constness_away",
    "read-only-store",
    lambda _: (ints(4), np.uint64(0)),
    "work-item 0 writes table[0]",
    "is read-only",
    global_size=4,
    local_size=4,
)
pair("past_a_table", "global-out-of-bounds", lambda _: [ints(64)], "work-item 4 reads table[4], past the end")
pair("short_local_array", "slm-out-of-range", one_array, "work-item 48 writes partial[48]", "its shape is (48,)")
pair(
    "short_local_argument",
    "slm-out-of-range",
    lambda _: (floats(64), xe.LocalBytes(256)),
    "work-item 63 writes scratch[64]",
)
pair("past_two_local_arrays", "slm-out-of-range", one_array, "work-item 0 reads byte 512 of local memory", "second has")
pair("unwritten_local", "slm-uninitialized-read", one_array, "tile[2, 3] is read before", "y[26]", "work-item 26 ")
pair("unwritten_private", "register-uninitialized", lambda _: (floats(64), N(40)), "y[39]")
pair("past_a_small_private_array", "grf-out-of-range", two_arrays)
pair("past_a_large_private_array", "private-out-of-bounds", lambda _: (floats(64), N(200)))
pair("shuffles_too_far", "grf-out-of-range", two_arrays)
pair(
    "follows_a_wild_pointer",
    "global-out-of-bounds",
    lambda _: (np.full(64, 0xDEAD << 40, np.uint64), floats(64)),
    "work-item 0 reads address 0xdead0000000000, which is in no buffer",
)
pair("chooses_a_buffer", "global-out-of-bounds", lambda _: (floats(64), floats(40), floats(64)), "41 reads other[41]")
pair("undefined_index", "slm-uninitialized-read", two_arrays, "becomes an address")
pair("undefined_branch", "slm-uninitialized-read", one_array, "the condition of a branch")
pair("undefined_and_unused", "slm-uninitialized-read", lambda _: (floats(64), N(60)), "stored to y[0]")
pair(
    "too_much_local",
    "slm-size",
    lambda faulty: (floats(64), xe.LocalBytes((128 << 10) - 256 * (not faulty))),
    "131,328 bytes",
)
pair("asserts", "assertion-failed", lambda _: [np.arange(64, dtype=np.int32)], "is false in work-item 40")
pair("shares_a_value", "scatter-duplicate-address", lambda _: [ints(64)], "write different values to y[0]")
pair("shares_a_local", "scatter-duplicate-address", lambda _: [ints(64)], "write different values to last[0]")
pair("all_write_one_word", "scatter-duplicate-address", lambda _: [ints(1)], global_size=16, local_size=16)
pair(
    "shares_an_address",
    "scatter-duplicate-address",
    lambda _: [ints(64)],
    "work-item 0 and work-item 1 write different values to y[0]",
)
pair("crooked_atomic", "scatter-address-align", lambda _: [np.zeros(260, np.int8)], "work-item 0 starts at bytes[2]")
pair("crooked_block", "block1d-address-align", lambda _: (np.zeros(128, np.int8), np.zeros(64, np.uint32), N(2)))

LOCAL_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE)"
pair("reversal", "slm-race", one_array, f"Put {LOCAL_BARRIER} between line {{?}} and line {{!}}. Every")
pair(
    "refill",
    "slm-race",
    lambda _: (floats(3, 64), floats(64), N(3)),
    " tile[",
    f"Put {LOCAL_BARRIER} after line {{?}}, before line {{!}} runs again. Every",
)
pair("tree", "slm-race", lambda _: (floats(128), xe.LocalBytes(512)), "after line {!}", global_size=128, local_size=128)
pair("shift_in_place", "slm-race", one_array, f"Split line {{!}}, so that {LOCAL_BARRIER} comes between")
pair("in_helpers", "slm-race", one_array, "called from in_helpers")
pair("wrong_flag_for_local", "slm-race", one_array, "Add CLK_LOCAL_MEM_FENCE to its flags")
pair("wrong_flag_for_global", "global-race", two_arrays, "Add CLK_GLOBAL_MEM_FENCE to its flags")
pair("unfenced_arrival", "slm-race", one_array, "Add CLK_LOCAL_MEM_FENCE to the flags of the arrival")
pair("plain_histogram", "global-race", lambda _: (np.arange(64, dtype=np.int32), ints(32)), "bins[0]", local_size=32)
pair("barrier_in_a_branch", "barrier-divergence", one_array)
pair("barrier_after_a_return", "barrier-divergence", lambda _: (floats(64), N(60)))
pair("arrives_twice", "barrier-double-arrival", one_array)
pair("never_arrives", "barrier-divergence", one_array, "arrive at the barrier before it waits")
pair("steps_by_zero", "no-progress", lambda _: (floats(8), floats(64), N(8)))

FENCE = "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)"
for name, rule, words in [
    ("no_release", "global-race", f"Call {FENCE} just before"),
    ("narrow_release", "global-race", f"Make it {FENCE}"),
    ("no_acquire", "stale-read", f"Call {FENCE} after the wait"),
]:
    pair(name, rule, lambda _: (ints(16), ints(1), ints(3)), words, **TWO_LONE_WORK_ITEMS)
pair(
    "gathers_locally",
    "global-race",
    lambda _: (ints(64), ints(1), ints(64)),
    f"Call {FENCE} just before",
    "gathers the writers must be barrier(CLK_GLOBAL_MEM_FENCE)",
    global_size=128,
)
pair("plain_flag", "global-race", lambda _: (ints(1), ints(1)), "at line {!} an atomic_load", **TWO_LONE_WORK_ITEMS)
pair("resets_its_counter", "atomic-overwrite", lambda _: [ints(1)], **TWO_LONE_WORK_ITEMS)
pair("grid_barrier", "groups-not-resident", lambda _: [ints(1)], global_size=100, local_size=1, cores=1)

pair("too_few_come", "nbarrier-deadlock", one_array)
pair("counts_work_items", "nbarrier-participant-range", one_array, "Count sub-groups", also="nbarrier-deadlock")
pair("too_many_come", "nbarrier-early-reuse", one_array)
pair(
    "fences_only_local",
    "nbarrier-missing-fence",
    two_arrays,
    "named.cl:32 does not fence global memory. Add CLK_GLOBAL_MEM_FENCE to its flags",
)

RIGHT_SURFACE = {"skew": 0, "width": 128, "height": 16, "pitch": 128, "x": 16, "row": 0}


def surface(rule, *says, also=None, **wrong):
    def arguments(faulty):
        numbers = RIGHT_SURFACE | (wrong if faulty else {})
        return np.zeros(4096, np.uint8), np.zeros((16, 8), np.uint16), *map(N, numbers.values())

    pair("load", rule, arguments, *says, also=also, global_size=16, local_size=16)


surface("block2d-base-align", "32 bytes past a 64-byte boundary", skew=32)
surface("block2d-width-min", "48 bytes wide", "ordinary loads and stores", width=48)
surface("block2d-width-max", width=(1 << 24) + 128, also="block2d-pitch-covers-width")
surface("block2d-width-multiple", "126 bytes wide", width=126)
surface("block2d-height-range", height=0)
surface("block2d-pitch-min", pitch=32, also="block2d-pitch-covers-width")
surface("block2d-pitch-max", pitch=(1 << 24) + 128)
surface("block2d-pitch-covers-width", pitch=64)
surface("block2d-pitch-multiple", "Pad each row to 144 bytes", pitch=136)
surface("block2d-x-align", "x is 3", x=3)
surface("block2d-field-minus-one", width=129, height=17, pitch=129)
surface("surface-exceeds-buffer", "a surface of 40 rows", height=40)
surface(
    "global-out-of-bounds",
    "from a[32, 16], with a taken in rows of 64 2-byte elements",
    "Declare the surface's true size",
    height=40,
    row=28,
    also="surface-exceeds-buffer",
)
pair(
    "transposes_qwords",
    "block2d-transpose-d64-x",
    lambda faulty: (np.zeros((8, 8), np.uint64), np.zeros(16, np.uint64), N(-2 if faulty else 0)),
    global_size=16,
    local_size=16,
)
pair(
    "overlapping_stores",
    "global-race",
    lambda faulty: (floats(16 * 48), N(48), N(16), N(4 if faulty else 8)),
    "y[4, 16:32]",
    "with y taken in rows of 48 elements",
    global_size=32,
    local_size=16,
)

ONE_SUB_GROUP = {"global_size": 16, "local_size": 16}
for name, rule in {
    "ragged_block": "block-width-multiple",
    "wide_block": "row-bytes",
    "stores_two_blocks": "store-array-length",
    "many_blocks": "array-length",
    "wide_transposition": "transpose-shape",
    "packs_dwords": "vnni-element",
    "packs_one_row": "vnni-shape",
    "packs_and_transposes": "transpose-xor-vnni",
    "tall_store": "store-height",
    "transposed_store": "store-plain",
}.items():
    pair(name, f"block2d-{rule}", lambda _: [ints(64, 64)], **ONE_SUB_GROUP)
pair("block_in_local_memory", "block2d-global-only", lambda _: [ints(64, 64)], also="slm-out-of-range", **ONE_SUB_GROUP)
pair(
    "payload_of_another_shape",
    "block2d-payload-shape",
    lambda faulty: [np.full((64, 64), 0x0307 if faulty else 0x070F, np.uint32)],
    "8 wide and 4 high",
    **ONE_SUB_GROUP,
)
pair("large_store", "block2d-store-bytes", lambda _: [ints(64, 64)], also="block2d-row-bytes", **ONE_SUB_GROUP)
for name, rule in {
    "no_such_barrier": "id-range",
    "no_such_role": "role",
    "counts_differ": "count-mismatch",
    "producer_waits": "producer-wait",
    "shares_the_counter": "zero-alias",
}.items():
    pair(name, f"nbarrier-{rule}", lambda _: [N(1)])

pair("loads_a_block", "block2d-available", lambda _: [ints(64, 64)], "ordinary loads", arch="dg2", **ONE_SUB_GROUP)
pair(
    "leaves_it_in_l1",
    "unflushed-release",
    lambda _: (ints(16), ints(1), ints(3)),
    f"Make it {FENCE}",
    arch="dg2",
    **TWO_LONE_WORK_ITEMS,
)
pair("multiplies_tf32", "dpas-tf32-arch", lambda _: (ints(256), floats(128)), arch="dg2", **ONE_SUB_GROUP)
pair(
    "multiplies_fp8",
    "dpas-narrow-arch",
    lambda _: (ints(128), floats(128)),
    "bmg does not multiply e5m2",
    **ONE_SUB_GROUP,
)
