// Without optimization, the compiler keeps variables in private memory and reaches functions by stack calls.

__attribute__((noinline)) uint describe(uint axis, global uint *shown) {
    if (get_global_linear_id() == 0 && axis == 0)
        printf("%u\n", *shown);
    return get_global_id(axis) + 100 * get_local_id(axis) + 10000 * get_num_groups(axis);
}

kernel void by_calls(global uint *out, global uint *shown) {
    uint own[2];
    for (uint axis = 0; axis < 2; axis++)
        own[axis] = describe(axis, shown);
    vstore2((uint2)(own[0], own[1]), get_global_linear_id(), out);
}
