// Each kernel has one fault on dg2 if FAULTY is 1, and none if it is 0. "!" marks the finding's line, and "?" its other.

__attribute__((intel_reqd_sub_group_size(16)))
kernel void loads_a_block(global uint* a) {
#if FAULTY
  __asm__ volatile("lsc_load_block2d.ugm (M1, 1) %%null:d32.1x16x8nn flat[%0, 255, 63, 255, 0, 0]" :: "rw.u"(a));  // !
#else
  prefetch(a, 128);
#endif
}

kernel void leaves_it_in_l1(global int* data, global atomic_int* flag, global int* y) {
  if (get_group_id(0) == 0) {
    data[0] = 42;  // ?
#if FAULTY
    __asm__ volatile("lsc_fence.ugm.none.gpu" ::: "memory");
#else
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#endif
    atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_device);
  } else {
    while (!atomic_load_explicit(flag, memory_order_acquire, memory_scope_device)) {}
    y[0] = data[0];  // !
  }
}

#define MULTIPLY(how) \
  __asm__ volatile("dpas." how " %0.0 %0.0 %1.0 %1(0,0)" : "+rw"(sums[0]) : "rw"(vload16(get_global_id(0), a)))

__attribute__((intel_reqd_sub_group_size(16)))
kernel void multiplies_tf32(global uint* a, global float8* sums) {
  sums += get_global_id(0);
#if FAULTY
  MULTIPLY("tf32.tf32.8.8 (M1, 8)");  // !
#else
  MULTIPLY("hf.hf.8.8 (M1, 8)");
#endif
}
