"""What the programs share: a queue on the first GPU, their kernels, and the entry points that pyopencl lacks."""

import ctypes
import functools
import os
from pathlib import Path

os.environ["PYOPENCL_NO_CACHE"] = "1"

import numpy as np
import pyopencl as cl

SOURCE = Path(__file__).with_name("kernels.cl").read_text()
platform = cl.get_platforms()[0]
device = platform.get_devices(cl.device_type.GPU)[0]
context = cl.Context([device])
queue = cl.CommandQueue(context)
loader = ctypes.CDLL(cl._cl.__file__)


@functools.cache
def program():
    return cl.Program(context, SOURCE).build("-cl-std=CL3.0")


def call(name, *arguments, returns=ctypes.c_int32):
    """An entry point of an extension. Objects, arrays and numbers go as words."""
    find = loader.clGetExtensionFunctionAddressForPlatform
    find.restype, find.argtypes = ctypes.c_size_t, [ctypes.c_size_t, ctypes.c_char_p]
    function = ctypes.CFUNCTYPE(returns, *[ctypes.c_size_t] * len(arguments))(find(platform.int_ptr, name.encode()))
    return function(
        *(each.ctypes.data if isinstance(each, np.ndarray) else getattr(each, "int_ptr", each) for each in arguments)
    )


class Pointer(int):
    """A kernel's argument that is unified memory."""


def allocate(kind, nbytes):
    owners = [context] if kind == "Host" else [context, device]
    return Pointer(call(f"cl{kind}MemAllocINTEL", *owners, 0, nbytes, 0, 0, returns=ctypes.c_size_t))


def copy(target, source, nbytes):
    assert call("clEnqueueMemcpyINTEL", queue, True, target, source, nbytes, 0, 0, 0) == 0


def on_device(array):
    copy(pointer := allocate("Device", array.nbytes), array, array.nbytes)
    return pointer


def free(pointer):
    assert call("clMemBlockingFreeINTEL", context, pointer) == 0


def ints_at(pointer, count):
    return np.ctypeslib.as_array((ctypes.c_int32 * count).from_address(pointer))


def buffer_of(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def read(buffer):
    cl.enqueue_copy(queue, array := np.empty(buffer.size // 4, np.int32), buffer)
    return array


def launch(name, count, *arguments, group=None, on=queue, built=None, **options):
    kernel = cl.Kernel(built or program(), name)
    for index, argument in enumerate(arguments):
        if isinstance(argument, Pointer):
            assert call("clSetKernelArgMemPointerINTEL", kernel, index, argument) == 0
        else:
            kernel.set_arg(index, argument)
    sizes = count if isinstance(count, tuple) else (count,)
    return cl.enqueue_nd_range_kernel(on, kernel, sizes, group and (group,), **options)


def numbers(count=64):
    return np.arange(count, dtype=np.int32)
