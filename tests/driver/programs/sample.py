"""One launch with everything that a saved launch holds. `version_1.xesim` was saved from it."""

import numpy as np
from host import Pointer, allocate, buffer_of, cl, context, copy, free, launch, numbers

SOURCE = """global int launches;
kernel void mix(global int *whole, global int *part, global int *fresh, global int *freed, global int *hosts,
                local int *staged, int is_faulty) {
    int i = get_local_id(0);
    staged[i] = fresh[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    part[i] = whole[i] + staged[7 - i] + launches;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (i == 0) launches += 100;
    if (is_faulty) {
        whole[8 + i] = fresh[1 + i];
        freed[i] = 1;
        hosts[i] = 1;
    }
}
"""
built = cl.Program(context, SOURCE)
built._get_prg().build(b"-cl-std=CL3.0")  # pyopencl's own method would put the path of its headers into the binary
whole, hosts = buffer_of(numbers()), numbers()
copy(fresh := allocate("Device", 64), 10 * numbers(), 32)
free(freed := allocate("Device", 32))
arguments = whole, whole.get_sub_region(128, 32), fresh, freed, Pointer(hosts.ctypes.data), cl.LocalMemory(32)
for is_faulty in 0, 1, 0:
    launch("mix", 8, *arguments, np.int32(is_faulty), built=built)
