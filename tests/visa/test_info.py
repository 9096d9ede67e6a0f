"""The size of a struct that a kernel takes, which `.ze_info` may or may not give."""

import pytest

from xesim.runtime.compiled.arguments import convert_arguments
from xesim.visa.info import read_kernel_info

KERNEL = {
    "name": "scale",
    "execution_env": {"simd_size": "1", "grf_count": "128"},
    "payload_arguments": [{"arg_type": "arg_byvalue", "offset": "32", "size": "9", "arg_index": "0"}],
}


def test_a_struct_of_unknown_size_may_go_on_past_what_the_kernel_reads():
    info = read_kernel_info(KERNEL, [])
    assert convert_arguments(info, [bytes(range(16))]) == ([bytes(range(16))], [])
    with pytest.raises(TypeError, match="has 9 bytes, and was given 8"):
        convert_arguments(info, [bytes(8)])


def test_a_struct_of_known_size_must_have_it():
    info = read_kernel_info(KERNEL, [{"index": "0", "name": "job", "type_name": "Job;16"}])
    with pytest.raises(TypeError, match="has 16 bytes, and was given 24"):
        convert_arguments(info, [bytes(24)])
