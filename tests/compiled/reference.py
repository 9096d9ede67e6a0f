"""Intel's OpenCL CPU device, whose results the simulator's are compared with."""

import functools

import numpy as np

from xesim.device.sycl.discovery import find_queue


@functools.cache
def _queue():
    return find_queue("opencl:cpu", {})


def build(source, options="-cl-std=CL3.0"):
    """Gives a function that launches one of the source's kernels, in place. Its sizes are in OpenCL's order."""
    queue = _queue()
    import dpctl.memory  # only now, since finding the queue loads its libraries
    import dpctl.program

    program = dpctl.program.create_program_from_source(queue, source, f"-w {options}")

    def on_device(argument):
        if not np.ndim(argument):
            return np.ctypeslib.as_ctypes_type(argument.dtype)(argument)
        memory = dpctl.memory.MemoryUSMShared(argument.nbytes, queue=queue)
        memory.copy_from_host(argument.reshape(-1).view(np.uint8))
        return memory

    def launch(name, *arguments, global_size, local_size):
        given = [on_device(each) for each in arguments]
        queue.submit(program.get_sycl_kernel(name), given, list(global_size[::-1]), list(local_size[::-1]))
        queue.wait()
        for array, memory in zip(arguments, given, strict=True):
            if np.ndim(array):
                memory.copy_to_host(array.reshape(-1).view(np.uint8))

    return launch
