"""pyopencl's arrays and algorithms on the GPU, against numpy."""

import numpy as np
import pyopencl as cl
from numpy.testing import assert_allclose, assert_array_equal
from pyopencl import algorithm, array, bitonic_sort, clmath, clrandom, reduction, scan

from tests.apps.programs.checks import by_name, run_checks

CONTEXT = cl.Context(dev_type=cl.device_type.GPU)
QUEUE = cl.CommandQueue(CONTEXT)
RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.uniform(0.1, 4, 5000).astype(np.float32)
INTEGERS = RANDOM.integers(0, 1000, 5000, np.int32)


def on_gpu(values):
    return array.to_device(QUEUE, values)


def arrays():
    x = on_gpu(FLOATS)
    assert_allclose(clmath.exp(2 * x[1:] - x[:-1]).get(), np.exp(2 * FLOATS[1:] - FLOATS[:-1]), 1e-6)


def reductions():
    assert array.max(on_gpu(FLOATS)).get() == FLOATS.max()
    squares = reduction.ReductionKernel(CONTEXT, np.int64, "0", "a + b", "x[i] * x[i]", "const int *x")
    assert squares(on_gpu(INTEGERS)).get() == (INTEGERS.astype(np.int64) ** 2).sum()


def scans():
    sums = scan.InclusiveScanKernel(CONTEXT, np.int32, "a + b", neutral="0")(on_gpu(INTEGERS))
    assert_array_equal(sums.get(), INTEGERS.cumsum())


def complex_numbers():
    z = (FLOATS[:300] + 1j * FLOATS[300:600]).astype(np.complex64)
    assert_allclose((on_gpu(z) * on_gpu(z).conj() / on_gpu(z)).get(), z.conj(), 1e-5)


def filtering():
    kept, count, _ = algorithm.copy_if(on_gpu(INTEGERS), "ary[i] > 700")
    assert_array_equal(kept.get()[: count.get()], INTEGERS[INTEGERS > 700])


def radix_sort():
    sort = algorithm.RadixSort(CONTEXT, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    (found,), _ = sort(on_gpu(INTEGERS), key_bits=10)
    assert_array_equal(found.get(), np.sort(INTEGERS))


def bitonic():
    found, _ = bitonic_sort.BitonicSort(CONTEXT)(on_gpu(FLOATS[:1024]))
    assert_array_equal(found.get(), np.sort(FLOATS[:1024]))


def random_numbers():
    drawn = clrandom.PhiloxGenerator(CONTEXT, seed=1).normal(QUEUE, 20_000, np.float32).get()
    assert_allclose([drawn.mean(), drawn.std()], [0, 1], atol=0.03)


run_checks(by_name(arrays, reductions, scans, complex_numbers, filtering, radix_sort, bitonic, random_numbers))
