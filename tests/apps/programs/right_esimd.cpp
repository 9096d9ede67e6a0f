// Right kernels in ESIMD, each checked against a loop on the host.
#include <cmath>
#include <numeric>

#include <sycl/ext/intel/esimd.hpp>

#include "checks.hpp"

namespace esimd = sycl::ext::intel::esimd;
using esimd::simd;

bool blocks(sycl::queue &queue) {
    constexpr int threads = 6, width = 32;
    float *x = shared<float>(queue, threads * width, scrambled), *y = zeros<float>(queue, threads * width);
    queue.parallel_for(threads, [=](sycl::id<1> i) SYCL_ESIMD_KERNEL {
        esimd::prefetch<float, width>(x + i * width, esimd::properties{esimd::cache_hint_L1<esimd::cache_hint::cached>,
                                                                       esimd::cache_hint_L2<esimd::cache_hint::cached>});
        simd<float, width> row = esimd::block_load<float, width>(x + i * width);
        row.select<width / 2, 2>(1) *= 3;
        row.merge(0, row < 0);
        esimd::block_store(y + i * width, row);
    }).wait();
    return for_all(threads * width, [&](int i) { return y[i] == std::max(x[i], 0.0f) * (i % 2 ? 3 : 1); });
}

bool unaligned_copies(sycl::queue &queue) {
    constexpr int count = 21;
    short *x = shared<short>(queue, count + 1, scrambled), *y = zeros<short>(queue, count + 3);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        simd<short, count> values(x + 1);
        values += 100;
        values.copy_to(y + 3);
    }).wait();
    return y[2] == 0 && for_all(count, [&](int i) { return y[i + 3] == x[i + 1] + 100; });
}

bool masked_gathers(sycl::queue &queue) {
    constexpr int count = 41, width = 16;
    int *x = shared<int>(queue, count, scrambled), *y = zeros<int>(queue, count);
    queue.parallel_for((count + width - 1) / width, [=](sycl::id<1> thread) SYCL_ESIMD_KERNEL {
        simd<uint32_t, width> index(thread * width, 1);
        esimd::simd_mask<width> is_inside = index < count;
        simd<int, width> values = esimd::gather<int, width>(x, index * 4u, is_inside);
        esimd::scatter<int, width>(y, (uint32_t(count - 1) - index) * 4u, values + 20, is_inside);
    }).wait();
    return for_all(count, [&](int i) { return y[i] == x[count - 1 - i] + 20; });
}

bool accessors(sycl::queue &queue) {
    constexpr int threads = 4, width = 16;
    std::vector<int> values(threads * width);
    std::iota(values.begin(), values.end(), 0);
    sycl::buffer buffer{values};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor data{buffer, handler};
        handler.parallel_for(threads, [=](sycl::id<1> i) SYCL_ESIMD_KERNEL {
            simd<int, width> row(data, i * width * sizeof(int));
            (row * row).copy_to(data, i * width * sizeof(int));
        });
    });
    sycl::host_accessor found{buffer};
    return for_all(threads * width, [&](int i) { return found[i] == i * i; });
}

bool local_memory(sycl::queue &queue) {
    constexpr int width = 16;
    float *x = shared<float>(queue, 2 * width * width, scrambled), *y = zeros<float>(queue, 2 * width * width);
    queue.parallel_for(sycl::nd_range<1>{2 * width, width}, [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
        esimd::slm_init<width * width * sizeof(float)>();
        uint32_t me = item.get_local_id(0), start = item.get_global_id(0) * width;
        esimd::slm_block_store(me * width * sizeof(float), esimd::block_load<float, width>(x + start));
        esimd::barrier();
        simd<uint32_t, width> column(me * sizeof(float), width * sizeof(float));
        esimd::block_store(y + start, esimd::slm_gather<float, width>(column));
    }).wait();
    return for_all(2 * width * width, [&](int i) {
        return y[i] == x[i / (width * width) * width * width + i % width * width + i / width % width];
    });
}

bool atomics(sycl::queue &queue) {
    constexpr int threads = 8, width = 16, count = threads * width;
    int *x = shared<int>(queue, count, scrambled), *histogram = zeros<int>(queue, 32);
    float *sums = zeros<float>(queue, width);
    queue.parallel_for(sycl::nd_range<1>{threads, 4}, [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
        esimd::slm_init<32 * sizeof(int)>();
        bool leads = item.get_local_id(0) == 0;
        if (leads)
            esimd::slm_block_store(0, simd<int, 32>(0));
        esimd::barrier();
        simd<int, width> values = esimd::block_load<int, width>(x + item.get_global_id(0) * width);
        esimd::slm_atomic_update<esimd::atomic_op::inc, uint32_t, width>((values + 8) * 4);
        esimd::atomic_update<esimd::atomic_op::fadd>(sums, simd<uint32_t, width>(0, 4), simd<float, width>(values));
        esimd::barrier();
        if (leads)
            esimd::atomic_update<esimd::atomic_op::add>(histogram, simd<uint32_t, 32>(0, 4), esimd::slm_block_load<int, 32>(0));
    }).wait();
    return std::accumulate(sums, sums + width, 0) == std::accumulate(x, x + count, 0) &&
           for_all(32, [&](int bin) { return histogram[bin] == std::count(x, x + count, bin - 8); });
}

bool registers(sycl::queue &queue) {
    constexpr int width = 32;
    float *x = shared<float>(queue, width, scrambled), *y = zeros<float>(queue, width + 4);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        simd<float, width> values(x);
        simd<uint16_t, width> places = values + 8;
        values.iselect(places).copy_to(y);
        simd<float, 4> summary = 0;
        summary[0] = esimd::reduce<float>(values, std::plus<>());
        summary[1] = esimd::hmax<float>(values);
        summary[2] = values[places[3]];
        summary[3] = esimd::cbit(esimd::pack_mask(values > 0));
        summary.copy_to(y + width);
    }).wait();
    return for_all(width, [&](int i) { return y[i] == x[int(x[i]) + 8]; }) && y[width] == std::accumulate(x, x + width, 0) &&
           y[width + 1] == *std::max_element(x, x + width) && y[width + 2] == x[int(x[3]) + 8] &&
           y[width + 3] == std::count_if(x, x + width, [](float each) { return each > 0; });
}

bool mathematics(sycl::queue &queue) {
    constexpr int width = 16;
    float *x = shared<float>(queue, width, [](int i) { return (i + 1) / 7.0f; }), *y = zeros<float>(queue, width);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        simd<float, width> v(x);
        (esimd::exp(v) + esimd::log2(v) * esimd::sin(v) + esimd::rsqrt(v) + esimd::sqrt(v) / v).copy_to(y);
    }).wait();
    return for_all(width, [&](int i) {
        return std::abs(y[i] - (std::exp(x[i]) + std::log2(x[i]) * std::sin(x[i]) + 2 / std::sqrt(x[i]))) < 1e-3;
    });
}

// A transpose of a matrix that the blocks do not divide.
bool blocks_2d(sycl::queue &queue) {
    constexpr int rows = 20, columns = 28, height = 16, width = 8;
    float *x = shared<float>(queue, rows * columns, scrambled), *y = zeros<float>(queue, rows * columns);
    queue.parallel_for(sycl::range(2, 4), [=](sycl::id<2> at) SYCL_ESIMD_KERNEL {
        int row = at[0] * height, column = at[1] * width;
        auto block = esimd::load_2d<float, width, height, 1, true>(x, columns * 4 - 1, rows - 1, columns * 4 - 1, column, row);
        esimd::store_2d<float, height, width>(y, rows * 4 - 1, columns - 1, rows * 4 - 1, row, column, block);
    }).wait();
    return for_all(rows * columns, [&](int i) { return y[i] == x[i % rows * columns + i / rows]; });
}

bool matrix_product(sycl::queue &queue) {
    using sycl::half;
    constexpr int size = 48, rows = 8, columns = 16, depth = 16, last_byte = size * sizeof(half) - 1;
    half *a = shared<half>(queue, size * size, scrambled);
    half *b = shared<half>(queue, size * size, [](int i) { return scrambled(i + 5); });
    float *c = zeros<float>(queue, size * size);
    queue.parallel_for(sycl::range(size / rows, size / columns), [=](sycl::id<2> at) SYCL_ESIMD_KERNEL {
        int row = at[0] * rows, column = at[1] * columns;
        simd<float, rows * columns> sum = 0;
        for (int k = 0; k < size; k += depth) {
            auto left = esimd::load_2d<half, depth, rows>(a, last_byte, size - 1, last_byte, k, row);
            auto right = esimd::load_2d<half, columns, depth, 1, false, true>(b, last_byte, size - 1, last_byte, column, k);
            sum = esimd::xmx::dpas<8, rows, float>(sum, right, left);
        }
        esimd::store_2d<float, columns, rows>(c, size * 4 - 1, size - 1, size * 4 - 1, column, row, sum);
    }).wait();
    return for_all(size * size, [&](int i) { return c[i] == product(a, b, i / size, i % size, size, size); });
}

template <int Columns> bool integer_dpas(sycl::queue &queue) {
    constexpr int rows = 4, depth = 32;
    int8_t *a = shared<int8_t>(queue, rows * depth, scrambled);
    int8_t *b = shared<int8_t>(queue, depth * Columns, [](int i) { return scrambled(i + 5); });
    int8_t *packed = shared<int8_t>(queue, depth * Columns, [&](int i) {
        return b[(i / (4 * Columns) * 4 + i % 4) * Columns + i / 4 % Columns];
    });
    int *c = zeros<int>(queue, rows * Columns);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        simd<int8_t, rows * depth> left(a, esimd::overaligned<16>);
        simd<int8_t, depth * Columns> right(packed, esimd::overaligned<16>);
        esimd::xmx::dpas<8, rows, int>(right, left).copy_to(c);
    }).wait();
    return for_all(rows * Columns, [&](int i) { return c[i] == product(a, b, i / Columns, i % Columns, depth, Columns); });
}

// Thread 0 hands rows to the three others through one slot of SLM.
bool named_barriers(sycl::queue &queue) {
    constexpr int threads = 4, width = 16, rows = 5, is_full = 1, is_empty = 2, both = 0, producer = 1, consumer = 2;
    int *x = shared<int>(queue, rows * width, scrambled), *y = zeros<int>(queue, threads * width);
    queue.parallel_for(sycl::nd_range<1>{threads, threads}, [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
        esimd::slm_init<width * sizeof(int)>();
        esimd::named_barrier_init<3>();
        int me = item.get_local_id(0);
        simd<int, width> sum = 0;
        for (int row = 0; row < rows; row++) {
            if (me == 0) {
                esimd::slm_block_store(0, esimd::block_load<int, width>(x + row * width));
                esimd::named_barrier_signal(is_full, producer, 1, threads - 1);
            } else {
                esimd::named_barrier_signal(is_full, consumer, 1, threads - 1);
                esimd::named_barrier_wait(is_full);
                sum += me * esimd::slm_block_load<int, width>(0);
            }
            esimd::named_barrier_signal(is_empty, both, threads, threads);
            esimd::named_barrier_wait(is_empty);
        }
        esimd::block_store(y + me * width, sum);
    }).wait();
    return for_all(threads * width, [&](int i) {
        int sum = 0;
        for (int row = 0; row < rows; row++)
            sum += x[row * width + i % width];
        return y[i] == i / width * sum;
    });
}

int main(int argc, char **argv) {
    return run_checks(argc, argv, {
        {"blocks", blocks},
        {"unaligned_copies", unaligned_copies},
        {"masked_gathers", masked_gathers},
        {"accessors", accessors},
        {"local_memory", local_memory},
        {"atomics", atomics},
        {"registers", registers},
        {"mathematics", mathematics},
        {"blocks_2d", blocks_2d, is_wide},
        {"matrix_product", matrix_product, is_wide},
        {"integer_dpas", integer_dpas<16>, is_wide},
        {"integer_dpas", integer_dpas<8>, is_narrow},
        {"named_barriers", named_barriers, is_wide},
    });
}
