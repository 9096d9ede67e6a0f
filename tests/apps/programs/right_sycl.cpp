// Right kernels in plain SYCL, each checked against a loop on the host.
#include <cassert>
#include <cmath>
#include <complex>
#include <numeric>

#include "checks.hpp"

namespace matrix = sycl::ext::oneapi::experimental::matrix;
using sycl::ext::oneapi::bfloat16;

template <typename T, sycl::access::address_space Space = sycl::access::address_space::global_space>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device, Space>;

bool ragged_range(sycl::queue &queue) {
    constexpr int count = 1031;
    float *x = shared<float>(queue, count, scrambled), *y = zeros<float>(queue, count);
    queue.parallel_for(count, [=](sycl::id<1> i) { y[i] = 2 * x[i] + 1; }).wait();
    return for_all(count, [&](int i) { return y[i] == 2 * scrambled(i) + 1; });
}

bool device_memory(sycl::queue &queue) {
    constexpr int count = 96;
    std::vector<int> given(count / 2), found(count);
    std::iota(given.begin(), given.end(), 0);
    int *x = sycl::malloc_device<int>(count, queue);
    queue.fill(x, 7, count);
    queue.copy(given.data(), x, given.size());
    queue.parallel_for(count, [=](sycl::id<1> i) { x[i] *= 3; });
    queue.copy(x, found.data(), count).wait();
    sycl::free(x, queue);
    return for_all(count, [&](int i) { return found[i] == 3 * (i < count / 2 ? i : 7); });
}

bool accessors(sycl::queue &queue) {
    constexpr int rows = 12, columns = 20;
    std::vector<int> source(rows * columns);
    std::iota(source.begin(), source.end(), 0);
    sycl::buffer<int, 2> from{source.data(), {rows, columns}}, to{{columns, rows}};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor in{from, handler, sycl::read_only};
        sycl::accessor out{to, handler, sycl::write_only, sycl::no_init};
        handler.parallel_for(from.get_range(), [=](sycl::id<2> at) { out[at[1]][at[0]] = in[at]; });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor part{to, handler, sycl::range(2, rows), sycl::id(3, 0)};
        handler.parallel_for(part.get_range(), [=](sycl::id<2> at) { part[at] = -part[at]; });
    });
    sycl::host_accessor found{to};
    return for_all(rows * columns, [&](int i) {
        int column = i % columns;
        return found[column][i / columns] == (column == 3 || column == 4 ? -i : i);
    });
}

bool tiles_in_local_memory(sycl::queue &queue) {
    constexpr int size = 32, tile = 8;
    float *a = shared<float>(queue, size * size, scrambled), *c = zeros<float>(queue, size * size);
    float *b = shared<float>(queue, size * size, [](int i) { return scrambled(i + 5); });
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<float, 2> left{{tile, tile}, handler}, right{{tile, tile}, handler};
        handler.parallel_for(sycl::nd_range<2>{{size, size}, {tile, tile}}, [=](sycl::nd_item<2> item) {
            int row = item.get_global_id(0), column = item.get_global_id(1), y = row % tile, x = column % tile;
            float sum = 0;
            for (int start = 0; start < size; start += tile) {
                left[y][x] = a[row * size + start + x];
                right[y][x] = b[(start + y) * size + column];
                sycl::group_barrier(item.get_group());
                for (int k = 0; k < tile; k++)
                    sum += left[y][k] * right[k][x];
                item.barrier(sycl::access::fence_space::local_space);
            }
            c[row * size + column] = sum;
        });
    }).wait();
    return for_all(size * size, [&](int i) { return c[i] == product(a, b, i / size, i % size, size, size); });
}

bool hierarchical(sycl::queue &queue) {
    constexpr int groups = 3, width = 48;
    int *y = zeros<int>(queue, groups * width);
    queue.submit([&](sycl::handler &handler) {
        handler.parallel_for_work_group(sycl::range(groups), sycl::range(width), [=](sycl::group<1> group) {
            int staged[width], first = group.get_group_id(0) * width;
            group.parallel_for_work_item([&](sycl::h_item<1> item) { staged[item.get_local_id(0)] = item.get_global_id(0); });
            group.parallel_for_work_item([&](sycl::h_item<1> item) {
                y[first + item.get_local_id(0)] = staged[width - 1 - item.get_local_id(0)];
            });
        });
    }).wait();
    return for_all(groups * width, [&](int i) { return y[i] == i / width * width + width - 1 - i % width; });
}

bool atomics(sycl::queue &queue) {
    constexpr int count = 512, bins = 17;
    int *x = shared<int>(queue, count, scrambled), *histogram = zeros<int>(queue, bins);
    float *sum = zeros<float>(queue, 1);
    long *highest = zeros<long>(queue, 1);
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> own{bins, handler};
        handler.parallel_for(sycl::nd_range<1>{count, 128}, [=](sycl::nd_item<1> item) {
            int me = item.get_local_id(0), value = x[item.get_global_id(0)];
            if (me < bins)
                own[me] = 0;
            sycl::group_barrier(item.get_group());
            Atomic<int, sycl::access::address_space::local_space>{own[value + 8]}++;
            Atomic<float>{*sum} += value;
            Atomic<long>{*highest}.fetch_max(long(value) << 40);
            sycl::group_barrier(item.get_group());
            if (me < bins)
                Atomic<int>{histogram[me]} += own[me];
        });
    }).wait();
    return *sum == std::accumulate(x, x + count, 0) && *highest == 8L << 40 &&
           for_all(bins, [&](int bin) { return histogram[bin] == std::count(x, x + count, bin - 8); });
}

// The last work-group to finish adds up what the others left.
bool hand_over(sycl::queue &queue) {
    constexpr int groups = 6;
    int *parts = zeros<int>(queue, groups), *finished = zeros<int>(queue, 1), *total = zeros<int>(queue, 1);
    queue.parallel_for(sycl::nd_range<1>{groups * 32, 32}, [=](sycl::nd_item<1> item) {
        if (!item.get_group().leader())
            return;
        parts[item.get_group(0)] = item.get_group(0) + 1;
        if (Atomic<int>{*finished}.fetch_add(1, sycl::memory_order::acq_rel) == groups - 1)
            for (int group = 0; group < groups; group++)
                *total += parts[group];
    }).wait();
    return *total == groups * (groups + 1) / 2;
}

bool reductions(sycl::queue &queue) {
    constexpr int count = 3000;
    int *x = shared<int>(queue, count, scrambled), *lowest = zeros<int>(queue, 1), *squares = zeros<int>(queue, 1);
    float *sum = zeros<float>(queue, 1);
    queue.parallel_for(count, sycl::reduction(squares, sycl::plus<>()),
                       [=](sycl::id<1> i, auto &total) { total += x[i] * x[i]; });
    queue.parallel_for(sycl::nd_range<1>{count, 100}, sycl::reduction(sum, sycl::plus<>()),
                       sycl::reduction(lowest, sycl::minimum<>()), [=](sycl::nd_item<1> item, auto &total, auto &least) {
                           total += x[item.get_global_id(0)];
                           least.combine(x[item.get_global_id(0)]);
                       }).wait();
    return *squares == std::inner_product(x, x + count, x, 0) && *sum == std::accumulate(x, x + count, 0) && *lowest == -8;
}

struct Span {
    int low, high;
};

bool reduction_of_structs(sycl::queue &queue) {
    constexpr int count = 2000;
    Span *span = zeros<Span>(queue, 1);
    auto join = [](Span a, Span b) { return Span{std::min(a.low, b.low), std::max(a.high, b.high)}; };
    queue.parallel_for(count, sycl::reduction(span, Span{count, -count}, join), [=](sycl::id<1> i, auto &all) {
        all.combine(Span{int(i) - 700, int(i) - 700});
    }).wait();
    return span->low == -700 && span->high == count - 701;
}

bool group_algorithms(sycl::queue &queue) {
    constexpr int count = 160, width = 80;
    struct Answers {
        int sum, before, seventh, has_eight, joint;
    };
    int *x = shared<int>(queue, count, scrambled);
    Answers *found = zeros<Answers>(queue, count);
    queue.parallel_for(sycl::nd_range<1>{count, width}, [=](sycl::nd_item<1> item) {
        auto group = item.get_group();
        int i = item.get_global_id(0);
        found[i] = {sycl::reduce_over_group(group, x[i], sycl::plus<>()),
                    sycl::exclusive_scan_over_group(group, x[i], sycl::plus<>()), sycl::group_broadcast(group, x[i], 7),
                    sycl::any_of_group(group, x[i] == 8), sycl::joint_reduce(group, x, x + count, sycl::plus<>())};
    }).wait();
    return for_all(count, [&](int i) {
        int *first = x + i / width * width, *last = first + width;
        return found[i].sum == std::accumulate(first, last, 0) && found[i].before == std::accumulate(first, x + i, 0) &&
               found[i].seventh == first[7] && found[i].has_eight == (std::count(first, last, 8) > 0) &&
               found[i].joint == std::accumulate(x, x + count, 0);
    });
}

bool sub_groups(sycl::queue &queue) {
    constexpr int count = 64, width = 16;
    int *x = shared<int>(queue, count, scrambled);
    sycl::int4 *found = zeros<sycl::int4>(queue, count);
    queue.parallel_for(sycl::nd_range<1>{count, 32}, [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(width)]] {
        auto lanes = item.get_sub_group();
        int i = item.get_global_id(0), next = sycl::shift_group_left(lanes, x[i]);
        found[i] = {sycl::permute_group_by_xor(lanes, x[i], 5), sycl::select_from_group(lanes, x[i], x[i] & 15),
                    sycl::inclusive_scan_over_group(lanes, x[i], sycl::maximum<>()), i % width < width - 1 ? next : 0};
    }).wait();
    return for_all(count, [&](int i) {
        int *first = x + i / width * width;
        return found[i][0] == x[i ^ 5] && found[i][1] == first[x[i] & 15] &&
               found[i][2] == *std::max_element(first, x + i + 1) && found[i][3] == (i % width < width - 1 ? x[i + 1] : 0);
    });
}

constexpr sycl::specialization_id<int> repeats{1};
constexpr sycl::specialization_id<Span> limits{Span{0, 0}};

bool specialization_constants(sycl::queue &queue) {
    int *y = zeros<int>(queue, 2);
    for (int i : {0, 1})
        queue.submit([&](sycl::handler &handler) {
            handler.set_specialization_constant<repeats>(4 + i);
            handler.set_specialization_constant<limits>({3, 10});
            handler.single_task([=](sycl::kernel_handler kernel) {
                Span span = kernel.get_specialization_constant<limits>();
                y[i] = kernel.get_specialization_constant<repeats>() * (span.high - span.low);
            });
        }).wait();
    return y[0] == 28 && y[1] == 35;
}

template <typename T> bool mathematics(sycl::queue &queue) {
    constexpr int count = 64;
    T *x = shared<T>(queue, count, [](int i) { return T(i + 1) / 7; }), *y = zeros<T>(queue, count);
    auto formula = [](T value) {
        return std::exp(-value) + std::log(value) * std::sin(value) + std::sqrt(value) / std::tanh(value) +
               std::abs(std::complex<T>(value, 2) * std::complex<T>(1, value));
    };
    queue.parallel_for(count, [=](sycl::id<1> i) { y[i] = formula(x[i]); }).wait();
    // icpx's default model of floating point allows the hardware's own approximations.
    T tolerance = 256 * std::numeric_limits<T>::epsilon();
    return for_all(count, [&](int i) { return std::abs(y[i] / formula(x[i]) - 1) < tolerance; });
}

bool narrow_floats(sycl::queue &queue) {
    constexpr int count = 40;
    sycl::half *x = shared<sycl::half>(queue, count, scrambled);
    bfloat16 *y = zeros<bfloat16>(queue, count);
    queue.parallel_for(count, [=](sycl::id<1> i) { y[i] = float(x[i] * x[i] + sycl::half(0.5f)) * 1.01f; }).wait();
    return for_all(count, [&](int i) { return y[i] == bfloat16((scrambled(i) * scrambled(i) + 0.5f) * 1.01f); });
}

bool private_arrays(sycl::queue &queue) {
    constexpr int count = 48, length = 40;
    int *x = shared<int>(queue, count * length, scrambled), *medians = zeros<int>(queue, count);
    queue.parallel_for(count, [=](sycl::id<1> i) {
        int sorted[length];
        for (int next = 0; next < length; next++) {
            int value = x[i * length + next], place = next;
            for (; place > 0 && sorted[place - 1] > value; place--)
                sorted[place] = sorted[place - 1];
            sorted[place] = value;
        }
        medians[i] = sorted[length / 2];
    }).wait();
    return for_all(count, [&](int i) {
        std::sort(x + i * length, x + (i + 1) * length);
        return medians[i] == x[i * length + length / 2];
    });
}

struct Node {
    Node *next;
    int value;
};

bool linked_lists(sycl::queue &queue) {
    constexpr int count = 20;
    Node **heads = zeros<Node *>(queue, count);
    for (int i = 1; i < count; i++)
        heads[i] = shared<Node>(queue, 1, [&](int) { return Node{heads[i - 1], i}; });
    int *sums = zeros<int>(queue, count);
    queue.parallel_for(count, [=](sycl::id<1> i) {
        for (Node *node = heads[i]; node; node = node->next)
            sums[i] += node->value;
    }).wait();
    return for_all(count, [&](int i) { return sums[i] == i * (i + 1) / 2; });
}

sycl::ext::oneapi::experimental::device_global<int[4]> counters;

bool device_globals(sycl::queue &queue) {
    int found[4] = {};
    for (int pass = 0; pass < 2; pass++)
        queue.parallel_for(4, [=](sycl::id<1> i) { counters[i] += i + 1; });
    queue.copy(counters, found).wait();
    return for_all(4, [&](int i) { return found[i] == 2 * (i + 1); });
}

bool printing(sycl::queue &queue) {
    int *x = shared<int>(queue, 2, [](int i) { return 41 + i; });
    queue.single_task([=] {
        assert(x[0] == 41);
        sycl::ext::oneapi::experimental::printf("printf says %d and %s\n", x[0]++, "no more");
    }).wait();
    queue.submit([&](sycl::handler &handler) {
        sycl::stream out{256, 64, handler};
        handler.single_task([=] { out << "stream says " << x[1] << sycl::endl; });
    }).wait();
    return x[0] == 42;
}

template <int Columns> bool joint_matrix(sycl::queue &queue) {
    constexpr int rows = 8, depth = 16, size = 32;
    bfloat16 *a = shared<bfloat16>(queue, size * size, scrambled);
    bfloat16 *b = shared<bfloat16>(queue, size * size, [](int i) { return scrambled(i + 5); });
    bfloat16 *packed = shared<bfloat16>(queue, size * size, [&](int i) { return b[(i / (2 * size) * 2 + i % 2) * size + i / 2 % size]; });
    float *c = zeros<float>(queue, size * size);
    sycl::nd_range<2> range{{size / rows, size}, {1, Columns}};
    queue.parallel_for(range, [=](sycl::nd_item<2> item) [[sycl::reqd_sub_group_size(Columns)]] {
        auto lanes = item.get_sub_group();
        auto at = [](auto *pointer) {
            return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
        };
        int row = item.get_group(0) * rows, column = item.get_group(1) * Columns;
        matrix::joint_matrix<sycl::sub_group, bfloat16, matrix::use::a, rows, depth, matrix::layout::row_major> left;
        matrix::joint_matrix<sycl::sub_group, bfloat16, matrix::use::b, depth, Columns, matrix::layout::ext_intel_packed> right;
        matrix::joint_matrix<sycl::sub_group, float, matrix::use::accumulator, rows, Columns> sum;
        matrix::joint_matrix_fill(lanes, sum, 0);
        for (int k = 0; k < size; k += depth) {
            matrix::joint_matrix_load(lanes, left, at(a + row * size + k), size);
            matrix::joint_matrix_load(lanes, right, at(packed + k * size + 2 * column), 2 * size);
            matrix::joint_matrix_mad(lanes, sum, left, right, sum);
        }
        matrix::joint_matrix_store(lanes, sum, at(c + row * size + column), size, matrix::layout::row_major);
    }).wait();
    return for_all(size * size, [&](int i) { return c[i] == product(a, b, i / size, i % size, size, size); });
}

int main(int argc, char **argv) {
    return run_checks(argc, argv, {
        {"ragged_range", ragged_range},
        {"device_memory", device_memory},
        {"accessors", accessors},
        {"tiles_in_local_memory", tiles_in_local_memory},
        {"hierarchical", hierarchical},
        {"atomics", atomics},
        {"hand_over", hand_over},
        {"reductions", reductions},
        {"reduction_of_structs", reduction_of_structs},
        {"group_algorithms", group_algorithms},
        {"sub_groups", sub_groups},
        {"specialization_constants", specialization_constants},
        {"floats", mathematics<float>},
        {"doubles", mathematics<double>, has_fp64},
        {"narrow_floats", narrow_floats},
        {"private_arrays", private_arrays},
        {"linked_lists", linked_lists},
        {"device_globals", device_globals},
        {"printing", printing},
        {"joint_matrix", joint_matrix<16>, is_wide},
        {"joint_matrix", joint_matrix<8>, is_narrow},
    });
}
