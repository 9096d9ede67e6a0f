"""numba-dpex's own kernels and parallel loops on the GPU, against numpy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import xesim as xe
from tests.apps.programs.checks import by_name, run_checks

xe.devices()  # it loads Intel's runtime, which the wheels do not find by themselves
import dpnp  # noqa: E402
import numba_dpex as dpex  # noqa: E402
from numba_dpex import kernel_api as api  # noqa: E402

FLOATS = np.random.default_rng(0).integers(1, 9, 256).astype(np.float32)


def on_gpu(values):
    return dpnp.asarray(values, device="gpu")


@dpex.kernel
def reverse_and_add(item, x, y, total, staged):
    me, i = item.get_local_id(0), item.get_global_id(0)
    staged[me] = x[i]
    api.group_barrier(item.get_group())
    y[i] = staged[63 - me]
    api.AtomicRef(total, 0).fetch_add(x[i])


def kernels():
    y, total = on_gpu(np.zeros_like(FLOATS)), on_gpu(np.zeros(1, np.float32))
    staged = api.LocalAccessor(64, dtype=np.float32)
    dpex.call_kernel(reverse_and_add, dpex.NdRange((256,), (64,)), on_gpu(FLOATS), y, total, staged)
    assert_array_equal(dpnp.asnumpy(y), FLOATS.reshape(-1, 64)[:, ::-1].ravel())
    assert_array_equal(dpnp.asnumpy(total), FLOATS.sum())


@dpex.dpjit
def sum_of_roots(x):
    total = np.float32(0)
    for i in dpex.prange(x.size):
        total += dpnp.sqrt(x[i])
    return total


def parallel_loops():
    assert_allclose(sum_of_roots(on_gpu(FLOATS)), np.sqrt(FLOATS).sum(), 1e-5)


run_checks(by_name(kernels, parallel_loops))
