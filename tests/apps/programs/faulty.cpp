// Faulty kernels in SYCL and ESIMD. A comment "finds RULE" marks each line that a finding must name, and
// "finds RULE in NAME" also gives the name that it must have for the memory.
//
// Each takes whether to be faulty, and is right if not. The first argument of the program says which.
#include <cassert>

#include <sycl/ext/intel/esimd.hpp>

#include "checks.hpp"

namespace esimd = sycl::ext::intel::esimd;
using esimd::simd;

void overrun(sycl::queue &queue, bool is_faulty) {
    int count = 50, last = is_faulty ? count : count - 1;
    float *y = zeros<float>(queue, count);
    queue.parallel_for(sycl::nd_range<1>{64, 32}, [=](sycl::nd_item<1> item) {
        int i = item.get_global_id(0);
        if (i <= last)
            y[i] = i; // finds global-out-of-bounds in y
    });
}

void accessor_overrun(sycl::queue &queue, bool is_faulty) {
    sycl::buffer<int, 2> grid{{4, 8}};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor cells{grid, handler, sycl::write_only, sycl::no_init};
        handler.parallel_for(grid.get_range(), [=](sycl::id<2> at) {
            cells[at[0] + is_faulty][at[1]] = 1; // finds global-out-of-bounds in cells
        });
    });
}

// SYCL rounds such a range up, and then passes all that the kernel captures as one struct.
void rounded_range(sycl::queue &queue, bool is_faulty) {
    int count = 1031;
    short *flags = zeros<short>(queue, count), *counts = zeros<short>(queue, count - is_faulty);
    queue.parallel_for(count, [=](sycl::id<1> i) {
        counts[i] = flags[i]; // finds global-out-of-bounds in counts
    });
}

struct Matrix {
    int pitch;
    float *cells;
};

void pointer_in_a_struct(sycl::queue &queue, bool is_faulty) {
    Matrix matrix{8 + is_faulty, zeros<float>(queue, 4 * 8)};
    queue.parallel_for(sycl::range(4, 8), [=](sycl::id<2> at) {
        matrix.cells[at[0] * matrix.pitch + at[1]] = 1; // finds global-out-of-bounds in matrix.cells
    });
}

void missing_barrier(sycl::queue &queue, bool is_faulty) {
    int *y = zeros<int>(queue, 128);
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> staged{128, handler};
        handler.parallel_for(sycl::nd_range<1>{128, 128}, [=](sycl::nd_item<1> item) {
            int me = item.get_local_id(0);
            staged[me] = me; // finds slm-race in staged
            if (!is_faulty)
                sycl::group_barrier(item.get_group());
            y[me] = staged[127 - me]; // finds slm-race in staged
        });
    });
}

void divergent_barrier(sycl::queue &queue, bool is_faulty) {
    int *y = zeros<int>(queue, 64), count = is_faulty ? 40 : 64;
    queue.parallel_for(sycl::nd_range<1>{64, 64}, [=](sycl::nd_item<1> item) {
        int me = item.get_local_id(0);
        if (me >= count)
            return;
        sycl::group_barrier(item.get_group()); // finds barrier-divergence
        y[me] = me;
    });
}

void sum_without_atomics(sycl::queue &queue, bool is_faulty) {
    int *sum = zeros<int>(queue, 1);
    queue.parallel_for(sycl::nd_range<1>{is_faulty ? 128u : 32u, 32}, [=](sycl::nd_item<1> item) {
        int own = sycl::reduce_over_group(item.get_group(), 1, sycl::plus<>());
        if (item.get_group().leader())
            *sum += own; // finds global-race in sum
    });
}

void assertion(sycl::queue &queue, bool is_faulty) {
    int *x = shared<int>(queue, 32, [&](int i) { return is_faulty && i == 19 ? -1 : i; });
    queue.parallel_for(32, [=](sycl::id<1> i) {
        assert(x[i] >= 0); // finds assertion-failed
    });
}

void freed_memory(sycl::queue &queue, bool is_faulty) {
    int *y = sycl::malloc_device<int>(32, queue);
    if (is_faulty)
        sycl::free(y, queue);
    queue.parallel_for(32, [=](sycl::id<1> i) {
        y[i] = 1; // finds use-after-free in y
    });
}

void host_memory(sycl::queue &queue, bool is_faulty) {
    std::vector<int> on_host(32);
    int *y = is_faulty ? on_host.data() : zeros<int>(queue, 32);
    queue.parallel_for(32, [=](sycl::id<1> i) {
        y[i] = 2; // finds host-pointer in y
    }).wait();
}

void unwritten_memory(sycl::queue &queue, bool is_faulty) {
    int *x = sycl::malloc_device<int>(32, queue), *y = zeros<int>(queue, 32);
    queue.memset(x, 0, is_faulty ? 32 : 32 * sizeof(int));
    queue.parallel_for(32, [=](sycl::id<1> i) {
        y[i] = x[i] + 1; // finds global-uninitialized-read
    });
}

void long_copy(sycl::queue &queue, bool is_faulty) {
    std::vector<int> given(33);
    int *y = sycl::malloc_device<int>(32, queue);
    queue.copy(given.data(), y, 32 + is_faulty).wait(); // finds copy-out-of-bounds
}

void block_overrun(sycl::queue &queue, bool is_faulty) {
    float *y = zeros<float>(queue, is_faulty ? 120 : 128);
    queue.parallel_for(4, [=](sycl::id<1> i) SYCL_ESIMD_KERNEL {
        esimd::block_store(y + i * 32, simd<float, 32>(1)); // finds global-out-of-bounds in y
    });
}

void small_local_memory(sycl::queue &queue, bool is_faulty) {
    queue.parallel_for(sycl::nd_range<1>{4u + is_faulty, 4u + is_faulty}, [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
        esimd::slm_init<4 * 256>();
        esimd::slm_block_store(item.get_local_id(0) * 256, simd<int, 64>(0)); // finds slm-out-of-range
    });
}

void masked_lanes(sycl::queue &queue, bool is_faulty) {
    int *x = zeros<int>(queue, 16), *y = zeros<int>(queue, 16), count = is_faulty ? 11 : 16;
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        simd<uint32_t, 16> lanes(0, 1);
        simd<int, 16> values = esimd::gather<int, 16>(x, lanes * 4u, lanes < count); // finds register-uninitialized
        esimd::block_store(y, values); // finds register-uninitialized
    });
}

void odd_pitch(sycl::queue &queue, bool is_faulty) {
    int pitch = is_faulty ? 68 : 80;
    float *x = zeros<float>(queue, 8 * 20), *y = zeros<float>(queue, 64);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        auto block = esimd::load_2d<float, 8, 8>(x, 63, 7, pitch - 1, 0, 0); // finds block2d-pitch-multiple in x
        block.copy_to(y);
    });
}

void shifted_base(sycl::queue &queue, bool is_faulty) {
    float *y = zeros<float>(queue, 9 * 16) + (is_faulty ? 4 : 16);
    queue.single_task([=]() SYCL_ESIMD_KERNEL {
        esimd::store_2d<float, 16, 8>(y, 63, 7, 63, 0, 0, simd<float, 128>(1)); // finds block2d-base-align
    });
}

void absent_producer(sycl::queue &queue, bool is_faulty) {
    queue.parallel_for(sycl::nd_range<1>{4, 4}, [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
        esimd::named_barrier_init<2>();
        if (is_faulty && item.get_local_id(0) == 3)
            return;
        esimd::named_barrier_signal(1, 0, 4, 4);
        esimd::named_barrier_wait(1); // finds nbarrier-deadlock
    });
}

int main(int, char **argv) {
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order()};
    for (auto launch : {overrun, accessor_overrun, rounded_range, pointer_in_a_struct, missing_barrier, divergent_barrier,
                        sum_without_atomics, assertion, freed_memory, host_memory, unwritten_memory, long_copy,
                        block_overrun, small_local_memory, masked_lanes, odd_pitch, shifted_base, absent_producer}) {
        launch(queue, argv[1] == std::string("faulty"));
        queue.wait();
    }
}
