"""Tries OpenCL's calls. It runs each function named `check_...`, and prints "ok" or "WRONG" and the name."""

import concurrent.futures
import contextlib
import ctypes
import io
import os
import subprocess
import sys
import threading
import traceback

import numpy as np
from elftools.elf.elffile import ELFFile
from host import (
    SOURCE,
    Pointer,
    allocate,
    buffer_of,
    call,
    cl,
    context,
    copy,
    device,
    free,
    ints_at,
    launch,
    numbers,
    on_device,
    platform,
    program,
    queue,
    read,
)
from numpy.testing import assert_array_equal

from xesim.hardware.arch import get_arch
from xesim.visa.build import build_opencl

COMPLETE = cl.command_execution_status.COMPLETE
FILL = "kernel void fill(global int *x) { x[get_global_id(0)] = 123456; }\n"


@contextlib.contextmanager
def refused(name):
    try:
        yield
    except cl.Error as error:
        code = error.code
    else:
        code = cl.status_code.SUCCESS
    assert cl.status_code.to_string(code) == name, cl.status_code.to_string(code)


def filled_by(built):
    launch("fill", 1, buffer := cl.Buffer(context, 0, 4), built=built)
    return read(buffer)[0]


def native_binary():
    """What ocloc makes ahead of time for a real GPU."""
    return build_opencl(FILL, get_arch("pvc")).binary


def check_the_device_says_that_it_is_simulated():
    assert len(cl.get_platforms()) == len(platform.get_devices()) == 1
    assert "simulated" in device.name
    assert "simulated" in platform.name
    assert device.version.startswith("OpenCL 3.0")
    assert not platform.get_devices(cl.device_type.CPU)


def check_the_device_has_the_limits_of_a_stack_of_pvc():
    assert (device.max_compute_units, device.max_work_group_size, device.local_mem_size) == (512, 1024, 128 << 10)
    assert {"cl_intel_unified_shared_memory", "cl_intel_subgroup_2d_block_io"} <= set(device.extensions.split())
    assert not device.image_support
    assert "image" not in device.extensions


def check_every_query_of_the_core_is_answered():
    """pyopencl knows the size of each answer."""
    kernel, buffer = cl.Kernel(program(), "twice"), buffer_of(numbers())
    event = cl.enqueue_marker(queue)
    asked = {
        platform.get_info: cl.platform_info,
        device.get_info: cl.device_info,
        context.get_info: cl.context_info,
        queue.get_info: cl.command_queue_info,
        buffer.get_info: cl.mem_info,
        program().get_info: cl.program_info,
        kernel.get_info: cl.kernel_info,
        event.get_info: cl.event_info,
        (lambda query: program().get_build_info(device, query)): cl.program_build_info,
        (lambda query: kernel.get_arg_info(0, query)): cl.kernel_arg_info,
    }
    # The first is only for a queue on the device, and pyopencl gives the second too little room.
    excused = (cl.command_queue_info, "SIZE"), (cl.device_info, "PRINTF_BUFFER_SIZE")
    unanswered = []
    for ask, queries in asked.items():
        for name, query in vars(queries).items():
            if isinstance(query, int) and query < 0x2000 and (queries, name) not in excused:
                try:
                    ask(query)
                except cl.Error as error:
                    unanswered += [name] * error.routine.startswith("cl")  # the others are pyopencl's own refusals
    assert not unanswered, unanswered


def check_a_kernel_describes_itself():
    kernel, info = cl.Kernel(program(), "reverse"), cl.kernel_arg_info
    assert [kernel.get_arg_info(index, info.NAME) for index in range(kernel.num_args)] == ["x", "staged"]
    assert kernel.get_arg_info(1, info.ADDRESS_QUALIFIER) == cl.kernel_arg_address_qualifier.LOCAL
    kernel.set_arg(1, cl.LocalMemory(256))
    assert kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device) == 256
    assert "reverse" in [each.function_name for each in program().all_kernels()]


def check_buffers_local_memory_and_offsets():
    launch("reverse", 128, buffer := buffer_of(numbers(128)), cl.LocalMemory(256), group=64)
    assert_array_equal(read(buffer), numbers(128).reshape(2, 64)[:, ::-1].ravel())
    launch("number", (16, 8), buffer, global_work_offset=(3, 5))
    assert_array_equal(read(buffer).reshape(8, 16), np.add.outer(100 * np.arange(5, 13), np.arange(3, 19)))


def check_a_sub_buffer_is_a_part_of_its_buffer():
    whole = buffer_of(numbers(128))
    launch("twice", 32, whole.get_sub_region(384, 128), whole.get_sub_region(128, 128))
    assert_array_equal(read(whole), np.r_[0:32, 192:256:2, 64:128])
    with refused("MISALIGNED_SUB_BUFFER_OFFSET"):
        whole.get_sub_region(4, 128)


def check_a_map_shows_the_buffer_and_changes_it():
    launch("increment", 64, buffer := buffer_of(numbers()))
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 16, 8, np.int32)
    assert_array_equal(mapped, np.r_[5:13])
    mapped[:] = -1
    mapped.base.release(queue)
    assert_array_equal(read(buffer), np.r_[1:5, [-1] * 8, 13:65])


def check_a_buffer_in_the_hosts_memory_is_mapped_there():
    buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=(array := numbers()))
    launch("increment", 64, buffer)
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, 64, np.int32)
    assert mapped.ctypes.data == array.ctypes.data
    assert_array_equal(array, numbers() + 1)


def check_copies_and_fills():
    source, target = buffer_of(numbers()), cl.Buffer(context, 0, 256)
    cl.enqueue_fill_buffer(queue, target, np.array([8, 9], np.int32), 0, 256)
    cl.enqueue_copy(queue, target, source, byte_count=16, src_offset=40, dst_offset=8)
    assert_array_equal(read(target), np.r_[8, 9, 10:14, [8, 9] * 29])
    with refused("MEM_COPY_OVERLAP"):
        cl.enqueue_copy(queue, source, source, byte_count=16, dst_offset=8)
    with refused("INVALID_VALUE"):
        cl.enqueue_copy(queue, np.empty(65, np.int32), source)


def check_copies_of_boxes():
    cube, part = numbers().reshape(4, 4, 4), np.full((2, 3, 4), -1, np.int32)
    box = {"buffer_origin": (4, 2, 1), "host_origin": (8, 1, 0), "region": (8, 2, 2)}
    box |= {"buffer_pitches": (16, 64), "host_pitches": (16, 48)}
    cl.enqueue_copy(queue, part, buffer := buffer_of(cube), **box)
    assert_array_equal(part[:, 1:, 2:], cube[1:3, 2:, 1:3])
    assert (part == -1).sum() == 16
    cl.enqueue_copy(queue, buffer, -part, **box)
    cube[1:3, 2:, 1:3] *= -1
    pitches = {"src_pitches": (16, 64), "dst_pitches": (16, 64)}
    cl.enqueue_copy(queue, buffer, buffer, src_origin=(0, 0, 0), dst_origin=(8, 0, 0), region=(8, 4, 4), **pitches)
    cube[..., 2:] = cube[..., :2]
    assert_array_equal(read(buffer), cube.ravel())


def check_unified_memory_of_each_kind():
    hosts, shared, devices = (allocate(kind, 256) for kind in ("Host", "Shared", "Device"))
    ints_at(hosts, 64)[:] = numbers()
    launch("twice", 64, hosts, devices)
    assert call("clEnqueueMemFillINTEL", queue, devices + 8, np.array([5], np.int32), 4, 8, 0, 0, 0) == 0
    launch("twice", 64, devices, shared).wait()
    assert_array_equal(ints_at(shared, 64), np.r_[0, 4, 10, 10, 16:256:4])
    base = np.zeros(1, np.uint64)
    assert call("clGetMemAllocInfoINTEL", context, devices + 100, 0x419B, 8, base, 0) == 0
    assert base[0] == devices
    for each in hosts, shared, devices:
        free(each)


def check_a_pointer_may_be_inside_an_allocation_or_in_memory():
    data, result = on_device(numbers()), allocate("Device", 256)
    launch("follow", 32, on_device(np.array([data + 40], np.uint64)), result)
    launch("twice", 32, Pointer(data + 4), Pointer(result + 128))
    copy(found := numbers(), result, 256)
    assert_array_equal(found, np.r_[10:42, 2:66:2])


def check_shared_virtual_memory():
    shared = cl.SVM(cl.csvm_empty(context, 64, np.int32))
    cl.enqueue_copy(queue, shared, numbers())
    launch("increment", 64, shared)
    with shared.map_ro(queue) as array:
        assert_array_equal(array, numbers() + 1)


def check_a_program_keeps_its_variables_between_launches():
    for _ in range(3):
        launch("count_launches", 1, buffer := cl.Buffer(context, 0, 4))
    assert read(buffer)[0] == 3


def check_a_kernel_prints_to_the_programs_own_output():
    launch("greet", 1, np.int32(42)).wait()


def check_a_program_from_its_own_binary():
    built = cl.Program(context, [device], program().binaries)
    launch("increment", 64, buffer := buffer_of(numbers()), built=built)
    launch("increment", 64, buffer, built=built.build())
    assert_array_equal(read(buffer), numbers() + 2)


def check_a_program_from_a_binary_for_hardware():
    assert filled_by(cl.Program(context, [device], [native_binary()]).build()) == 123456
    for damaged in b"nonsense", native_binary()[:500], program().binaries[0][:500]:
        with refused("INVALID_BINARY"):
            cl.Program(context, [device], [damaged])


def check_a_program_from_spirv_with_a_specialization_constant():
    """OpenCL C has none, so an ordinary constant is made into the one with the id 7."""
    words = np.frombuffer(ELFFile(io.BytesIO(native_binary())).get_section_by_name(".spv").data(), np.uint32).tolist()
    at = next(at for at in range(len(words)) if words[at] == 4 << 16 | 43 and words[at + 3] == 123456)
    words[at], decorations = 4 << 16 | 50, words.index(4 << 16 | 71)
    words[decorations:decorations] = 4 << 16 | 71, words[at + 2], 1, 7
    unbuilt = cl.Program(context, np.array(words, np.uint32).tobytes())
    with refused("INVALID_SPEC_ID"):
        unbuilt._get_prg().set_specialization_constant(8, np.int32(-9))
    with refused("INVALID_VALUE"):
        unbuilt._get_prg().set_specialization_constant(7, np.int64(-9))
    unbuilt._get_prg().set_specialization_constant(7, np.int32(-9))
    assert filled_by(unbuilt.build()) == -9


def check_programs_are_compiled_with_headers_and_linked():
    header = cl.Program(context, "int value(void);")
    caller = cl.Program(context, '#include "own/value.h"\nkernel void fill(global int *x) { *x = value(); }')
    caller.compile(headers=[("own/value.h", header)])
    library = cl.link_program(
        context, [cl.Program(context, "int value(void) { return N; }").compile("-DN=5")], "-create-library"
    )
    assert filled_by(cl.link_program(context, [caller, library])) == 5


def check_a_fault_in_the_source_is_in_the_log():
    unbuilt = cl.Program(context, "\nkernel void wrong() { absent = 1; }")._get_prg()
    with refused("BUILD_PROGRAM_FAILURE"):
        unbuilt.build(b"")
    assert "source.cl:2:23: error" in unbuilt.get_build_info(device, cl.program_build_info.LOG)
    with refused("INVALID_BUILD_OPTIONS"):
        unbuilt.build(b"-absent")
    assert program().source == SOURCE


def check_a_launch_that_a_gpu_refuses_is_refused():
    buffer = buffer_of(numbers())
    with refused("INVALID_WORK_GROUP_SIZE"):
        launch("increment", 64, buffer, group=48)
    with refused("INVALID_KERNEL_ARGS"):
        launch("twice", 64, buffer)
    with refused("INVALID_ARG_SIZE"):
        launch("greet", 1, np.int64(1))
    with refused("OUT_OF_RESOURCES"):
        launch("reverse", 64, buffer, cl.LocalMemory(device.local_mem_size + 4))
    with refused("INVALID_KERNEL_NAME"):
        launch("absent", 1)
    with refused("INVALID_BUFFER_SIZE"):
        cl.Buffer(context, 0, device.max_mem_alloc_size + 1)


def check_what_is_not_supported_has_opencls_own_error():
    for _ in range(2):
        with refused("INVALID_OPERATION"):
            cl.Sampler(context, False, cl.addressing_mode.NONE, cl.filter_mode.NEAREST)
    with refused("INVALID_VALUE"):
        device.get_info(cl.device_info.WARP_SIZE_NV)


def check_a_user_event_holds_back_its_queue_and_no_other():
    gate, other, buffer = cl.UserEvent(context), cl.CommandQueue(context), buffer_of(numbers())
    first = launch("increment", 64, buffer, on=other, wait_for=[gate])
    second = launch("twice", 64, buffer, buffer, on=other)
    assert_array_equal(read(buffer), numbers())
    assert COMPLETE not in (first.command_execution_status, second.command_execution_status)
    gate.set_status(COMPLETE)
    other.finish()
    assert_array_equal(read(buffer), 2 * (numbers() + 1))


def check_a_queue_out_of_order_heeds_only_events_and_barriers():
    loose = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    gate, buffer = cl.UserEvent(context), buffer_of(numbers())
    launch("increment", 64, buffer, on=loose, wait_for=[gate])
    launch("twice", 64, buffer, buffer, on=loose).wait()
    cl.enqueue_barrier(loose)
    last = launch("twice", 64, buffer, buffer, on=loose)
    gate.set_status(COMPLETE)
    last.wait()
    assert_array_equal(read(buffer), 2 * (2 * numbers() + 1))


def check_a_user_event_that_fails_stops_what_waits_for_it():
    gate, buffer = cl.UserEvent(context), buffer_of(numbers())
    event = launch("increment", 64, buffer, on=cl.CommandQueue(context), wait_for=[gate])
    gate.set_status(-1)
    with refused("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"):
        event.wait()
    assert_array_equal(read(buffer), numbers())


def check_a_callback_runs_after_its_event_and_may_call_opencl():
    gate, buffer, seen = cl.UserEvent(context), buffer_of(numbers()), concurrent.futures.Future()
    event = launch("increment", 64, buffer, on=cl.CommandQueue(context), wait_for=[gate])
    callback = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int32, ctypes.c_size_t)(
        lambda *given: seen.set_result((given, read(buffer)))
    )
    assert call("clSetEventCallback", event, COMPLETE, ctypes.cast(callback, ctypes.c_void_p).value, 77) == 0
    assert not seen.done()
    gate.set_status(COMPLETE)
    given, found = seen.result(60)
    assert given == (event.int_ptr, COMPLETE, 77)
    assert_array_equal(found, numbers() + 1)


def check_a_buffers_destructor_runs_after_its_last_launch():
    gate, buffer, ended = cl.UserEvent(context), buffer_of(numbers()), []
    destructor = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)(lambda _, given: ended.append(given))
    assert call("clSetMemObjectDestructorCallback", buffer, ctypes.cast(destructor, ctypes.c_void_p).value, 5) == 0
    launch("increment", 64, buffer, wait_for=[gate])
    buffer.release()
    assert not ended
    gate.set_status(COMPLETE)
    queue.finish()
    assert ended == [5]


def check_events_are_timed():
    timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    (event := launch("increment", 64, buffer_of(numbers()), on=timed)).wait()
    assert event.profile.queued <= event.profile.start < event.profile.end
    with refused("PROFILING_INFO_NOT_AVAILABLE"):
        cl.enqueue_marker(queue).get_profiling_info(cl.profiling_info.END)


def check_threads_launch_at_once():
    def count_up(start):
        own, buffer = cl.CommandQueue(context), buffer_of(numbers() + start)
        for _ in range(10):
            launch("increment", 64, buffer, on=own)
        own.finish()
        return read(buffer)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(count_up, range(8))), np.add.outer(np.arange(10, 18), numbers()))


def check_a_thread_wakes_one_that_waits():
    gate = cl.UserEvent(context)
    threading.Timer(2.5, gate.set_status, [COMPLETE]).start()  # for longer than a deadlock takes to be found
    cl.enqueue_marker(queue, wait_for=[gate]).wait()
    assert gate.command_execution_status == COMPLETE


def check_a_child_process_has_the_gpu_too():
    code = "from host import *; launch('increment', 64, x := buffer_of(numbers())); print(read(x).sum())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=os.path.dirname(__file__)) == b"2080\n"


def check_a_forked_process_makes_objects_of_its_own():
    buffer = buffer_of(numbers())
    if (child := os.fork()) == 0:
        try:
            with refused("INVALID_COMMAND_QUEUE"):
                queue.finish()
            own = cl.Context([device])
            copied = cl.Buffer(own, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers())
            cl.enqueue_copy(cl.CommandQueue(own), found := np.empty(64, np.int32), copied)
            os._exit(int(found[63]))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 63
    assert_array_equal(read(buffer), numbers())


def check_the_channel_is_private_and_is_no_network():
    assert os.stat(os.environ["OCL_ICD_VENDORS"]).st_mode & 0o777 == 0o700
    with open("/proc/self/net/unix") as table:
        local = {f"socket:[{line.split()[6]}]" for line in table}
    for process in "self", os.getppid():
        files = {
            os.path.realpath(each).rpartition("/")[2]
            for each in os.scandir(f"/proc/{process}/fd")
            if int(each.name) > 2
        }
        assert set() < {each for each in files if each.startswith("socket:")} <= local


for name, check in list(globals().items()):
    if name.startswith("check_"):
        try:
            check()
            print("ok", name, flush=True)
        except Exception:
            print(f"WRONG {name}\n{traceback.format_exc()}", flush=True)
