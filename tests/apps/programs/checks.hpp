// What the SYCL programs share: running named checks, and memory that both the host and the GPU reach.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

struct Check {
    std::string name;
    bool (*passes)(sycl::queue &);
    bool (*applies)(const sycl::device &) = [](const sycl::device &) { return true; };
};

// Runs the checks that the command line names, or else all. Gives the program's status.
inline int run_checks(int argc, char **argv, const std::vector<Check> &checks) {
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order()};
    bool has_failed = false;
    for (const Check &check : checks) {
        bool is_named = argc == 1 || std::count(argv + 1, argv + argc, check.name);
        if (!is_named || !check.applies(queue.get_device()))
            continue;
        bool passed = false;
        try {
            passed = check.passes(queue);
        } catch (const sycl::exception &error) {
            std::fprintf(stderr, "%s\n", error.what());
        }
        std::printf("%s %s\n", passed ? "ok" : "WRONG", check.name.c_str());
        std::fflush(stdout);
        has_failed |= !passed;
    }
    return has_failed;
}

// A shared allocation whose element i is `make(i)`. It lasts as long as the program.
template <typename T, typename Make> T *shared(sycl::queue &queue, int count, Make make) {
    T *elements = sycl::aligned_alloc_shared<T>(64, count, queue);
    for (int i = 0; i < count; i++)
        elements[i] = make(i);
    return elements;
}

template <typename T> T *zeros(sycl::queue &queue, int count) {
    return shared<T>(queue, count, [](int) { return T{}; });
}

template <typename Test> bool for_all(int count, Test holds) {
    for (int i = 0; i < count; i++)
        if (!holds(i))
            return false;
    return true;
}

// Whole numbers from -8 to 8 with no short period. Sums of their products are exact in any order.
inline int scrambled(int i) { return (i * 2654435761u >> 13) % 17 - 8; }

// The product of row-major matrices of `scrambled` numbers, at one place.
template <typename T> float product(const T *a, const T *b, int row, int column, int depth, int columns) {
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += float(a[row * depth + k]) * float(b[k * columns + column]);
    return sum;
}

// pvc and bmg have 2D blocks, named barriers and a DPAS of 16 columns. dg2 has none, and alone has sub-groups of 8.
inline bool is_wide(const sycl::device &device) {
    auto sizes = device.get_info<sycl::info::device::sub_group_sizes>();
    return !std::count(sizes.begin(), sizes.end(), 8);
}

inline bool is_narrow(const sycl::device &device) { return !is_wide(device); }

inline bool has_fp64(const sycl::device &device) { return device.has(sycl::aspect::fp64); }
