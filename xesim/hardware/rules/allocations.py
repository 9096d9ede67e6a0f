"""Rules about a whole program's memory and events, which only `xesim exec` can see."""

from xesim.hardware.rules.rule import Rule

RULES = (
    Rule(
        "use-after-free",
        "No kernel or copy reaches an allocation that was freed, or a buffer that was released.",
        "xesim skipped those bytes, where a GPU would reach other data or take a page fault. Free it only after the "
        "last command that uses it has ended.",
        "cl_intel_unified_shared_memory",
    ),
    Rule(
        "host-pointer",
        "No kernel reaches the host's own memory, such as that of malloc, new or the stack.",
        "xesim skipped those bytes, where a GPU would take a page fault. Use sycl::malloc_shared, or copy the data "
        "to a device allocation or a buffer.",
        "cl_intel_unified_shared_memory",
    ),
    Rule(
        "global-uninitialized-read",
        "No value from a device allocation or a buffer that nothing has written reaches global memory, an address or "
        "a branch.",
        "A new allocation holds whatever was there before. Fill it or copy to it first.",
        "OpenCL 3.0, clCreateBuffer",
    ),
    Rule(
        "copy-out-of-bounds",
        "Every copy and fill lies inside its allocation.",
        "xesim skipped it. Its size is in bytes; mend that, or the size of the allocation.",
        "cl_intel_unified_shared_memory",
    ),
    Rule(
        "copy-uninitialized",
        "A copy from a device allocation or a buffer to the host has some byte that was written.",
        "The host gets whatever was there before. See that the kernel which should write it is launched, with this "
        "allocation, and before the copy.",
        "OpenCL 3.0, clCreateBuffer",
        "warning",
    ),
    Rule(
        "invalid-free",
        "Each allocation is freed once, by the pointer that allocating it gave.",
        "xesim skipped it. Free each allocation once, and with the runtime that made it.",
        "cl_intel_unified_shared_memory",
    ),
    Rule(
        "event-deadlock",
        "Every user event that the program waits for is set.",
        "Call clSetUserEventStatus before waiting, or from another thread.",
        "OpenCL 3.0, clCreateUserEvent",
    ),
)
