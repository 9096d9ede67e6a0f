"""Makes each fault of a whole program, or with the argument "mended" makes none. Each comes under its own heading."""

import sys

import numpy as np
from host import Pointer, allocate, buffer_of, call, cl, context, copy, free, launch, numbers, on_device, program, queue

FAULTY = sys.argv[1] == "faulty"


def fresh(nbytes=256):
    return allocate("Device", nbytes)


def span_of(address):
    return np.array([64, address], np.uint64).tobytes()


def case_argument_is_freed():
    given = on_device(numbers())
    if FAULTY:
        free(given)
    launch("twice", 64, given, fresh())


def case_pointer_in_memory_is_freed():
    table = on_device(np.array([data := on_device(numbers())], np.uint64))
    launch("follow", 64, table, fresh())
    if FAULTY:
        free(data)
    launch("follow", 64, table, fresh())


def case_pointer_in_a_struct_is_freed():
    data = allocate("Shared", 256)
    if FAULTY:
        free(data)
    launch("clear_span", 64, span_of(data))


def case_free_overtakes_a_launch():
    gate, data = cl.UserEvent(context), on_device(numbers())
    launch("increment", 64, data, wait_for=[gate])
    call("clMemFreeINTEL" if FAULTY else "clMemBlockingFreeINTEL", context, data)
    gate.set_status(cl.command_execution_status.COMPLETE)


def case_buffer_is_released():
    kernel, buffer = cl.Kernel(program(), "store_first"), buffer_of(numbers())
    kernel.set_arg(0, buffer)
    if FAULTY:
        buffer.release()
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)


def case_copy_is_from_what_is_freed():
    data = on_device(numbers())
    if FAULTY:
        free(data)
    copy(numbers(), data, 256)


def case_argument_is_the_hosts():
    array = numbers()
    launch("twice", 64, Pointer(array.ctypes.data) if FAULTY else on_device(array), fresh())


def case_pointer_in_memory_is_the_hosts():
    array = numbers()
    launch("follow", 64, on_device(np.array([array.ctypes.data if FAULTY else on_device(array)], np.uint64)), fresh())


def case_end_is_never_copied():
    copy(given := fresh(), numbers(), 64 if FAULTY else 256)
    launch("twice", 64, given, fresh())


def case_end_is_never_stored():
    launch("twice", 40 if FAULTY else 64, buffer_of(numbers()), middle := cl.Buffer(context, 0, 256))
    cl.enqueue_copy(queue, moved := cl.Buffer(context, 0, 256), middle)
    launch("increment", 64, moved)


def case_counter_is_never_cleared():
    launch("tally", 64, fresh(4) if FAULTY else on_device(numbers(1)))


def case_branch_is_on_what_is_unwritten():
    launch("choose", 1, fresh() if FAULTY else on_device(numbers()), fresh())


def case_unwritten_value_is_kept():
    copy(given := fresh(), numbers(), 40)
    launch("keep_first", 64, given, fresh(), np.int32(11 if FAULTY else 10))


def case_block_has_an_unwritten_row():
    copy(given := fresh(512), numbers(128), 448 if FAULTY else 512)
    launch("sum_columns", 16, given, result := fresh(), np.int32(8))
    launch("increment", 16, result)


def case_result_is_never_written():
    launch("twice", 8, on_device(numbers()), result := fresh())
    copy(numbers(), result + (32 if FAULTY else 28), 64)


def case_overrun_would_land_in_the_next():
    first, second = on_device(numbers()), on_device(numbers())
    launch("shift", 64, first, np.int64(FAULTY))
    copy(found := numbers(), second, 256)
    assert (found == numbers()).all()


def case_sub_buffer_is_overrun():
    whole = buffer_of(numbers(128))
    launch("number", (33 if FAULTY else 32, 1), whole.get_sub_region(128, 128))
    cl.enqueue_copy(queue, found := numbers(128), whole)
    assert found[64] == 64


def case_pointer_has_strayed():
    launch("clear_span", 64, span_of(fresh() + 512 * FAULTY))


def case_copy_is_too_long():
    copy(fresh(), numbers(65), 260 if FAULTY else 256)


def case_freed_twice():
    free(data := fresh())
    free(data if FAULTY else 0)


def case_freed_by_its_middle():
    free(fresh() + 16 * FAULTY)


for name, case in list(globals().items()):
    if name.startswith("case_"):
        print(f"== {name.removeprefix('case_')}", file=sys.stderr, flush=True)
        case()
        queue.finish()
print("== end", file=sys.stderr, flush=True)
