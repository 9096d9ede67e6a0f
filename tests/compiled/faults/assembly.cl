// Faults that the compiler lets through only in inline vISA, or in its own builtins, as Intel's libraries use them.
// Each kernel has one if FAULTY is 1, and none if it is 0. "!" marks the finding's line, and "?" its other one.

#if FAULTY
#define EITHER(wrong, right) #wrong
#else
#define EITHER(wrong, right) #right
#endif
#define SUB_GROUPS_OF_16 __attribute__((intel_reqd_sub_group_size(16)))
#define DATA ".decl DATA v_type=G type=ud num_elts=1024 align=GRF\n"
#define SURFACE " flat[%0, 255, 63, 255, 0, 0] "
#define ZEROS(row) "mov (M1_NM, 32) DATA(" #row ", 0)<1> 0:ud\n"
#define FILLED DATA ZEROS(0) ZEROS(2) ZEROS(4) ZEROS(6) ZEROS(8) ZEROS(10) ZEROS(12) ZEROS(14)
#define LOAD(...) __asm__ volatile("{\n" DATA "lsc_load_block2d.ugm (M1, 1) DATA:" EITHER(__VA_ARGS__) SURFACE "\n}" :: "rw.u"(a))
#define STORE(...) __asm__ volatile("{\n" FILLED "lsc_store_block2d.ugm (M1, 1)" SURFACE "DATA:" EITHER(__VA_ARGS__) "\n}" :: "rw.u"(a))

SUB_GROUPS_OF_16
kernel void ragged_block(global uint* a) {
  LOAD(d8.1x2x8nn, d8.1x4x8nn);  // !
}

SUB_GROUPS_OF_16
kernel void wide_transposition(global uint* a) {
  LOAD(d32.1x16x16tn, d32.1x8x16tn);  // !
}

SUB_GROUPS_OF_16
kernel void packs_dwords(global uint* a) {
  LOAD(d32.1x16x8nt, d32.1x16x8nn);  // !
}

SUB_GROUPS_OF_16
kernel void packs_one_row(global uint* a) {
  LOAD(d16.1x16x1nt, d16.1x16x2nt);  // !
}

SUB_GROUPS_OF_16
kernel void packs_and_transposes(global uint* a) {
  LOAD(d32.1x8x8tt, d32.1x8x8tn);  // !
}

SUB_GROUPS_OF_16
kernel void tall_store(global uint* a) {
  STORE(d32.8x16nn, d32.8x8nn);  // !
}

SUB_GROUPS_OF_16
kernel void large_store(global uint* a) {
  STORE(d32.32x8nn, d32.16x8nn);  // !
}

SUB_GROUPS_OF_16
kernel void transposed_store(global uint* a) {
  STORE(d32.8x8tn, d32.8x8nn);  // !
}

SUB_GROUPS_OF_16
kernel void block_in_local_memory(global uint* a) {
#if FAULTY
  __asm__ volatile("{\n" DATA "lsc_load_block2d.slm (M1, 1) DATA:d32.1x16x8nn" SURFACE "\n}" :: "rw.u"(a));  // !
#else
  LOAD(, d32.1x16x8nn);
#endif
}

SUB_GROUPS_OF_16
kernel void payload_of_another_shape(global uint* a) {
  uint fields[] = {(ulong)a, (ulong)a >> 32, 255, 63, 255, 0, 0, a[0]}, payload = fields[get_sub_group_local_id() % 8];
  __asm__ volatile("{\n" DATA "lsc_load_block2d.ugm (M1, 1) DATA:d32.1x16x8nn flat[%0 + (0, 0)]\n}" :: "rw"(payload));  // !
}

// These builtins are named by their shapes: m rows, k columns and v blocks.
#define READ(type, shape) \
  type __builtin_IB_subgroup_block_read_flat_##shape(long, int, int, int, int2); \
  a[get_global_id(0)] = __builtin_IB_subgroup_block_read_flat_##shape((long)a, 255, 63, 255, 0).s0
#define WRITE(type, shape) \
  void __builtin_IB_subgroup_block_write_flat_##shape(long, int, int, int, int2, type); \
  __builtin_IB_subgroup_block_write_flat_##shape((long)a, 255, 63, 255, 0, 1)

SUB_GROUPS_OF_16
kernel void wide_block(global uint* a) {
#if FAULTY
  READ(ushort16, u16_m4k64v1);  // !
#else
  READ(ushort8, u16_m4k32v1);
#endif
}

SUB_GROUPS_OF_16
kernel void many_blocks(global uint* a) {
#if FAULTY
  READ(uint8, u32_m8k4v4);  // !
#else
  READ(uint4, u32_m8k4v2);
#endif
}

SUB_GROUPS_OF_16
kernel void stores_two_blocks(global uint* a) {
#if FAULTY
  WRITE(ushort16, u16_m8k16v2);  // !
#else
  WRITE(ushort8, u16_m8k16v1);
#endif
}

#define SIGNAL(id, role, producers, consumers) __asm__ volatile( \
  "nbarrier.signal %0(0,0)<0;1,0> %1(0,0)<0;1,0> %2(0,0)<0;1,0> %3(0,0)<0;1,0>" \
  :: "rw.u"((uchar)(id)), "rw.u"((ushort)(role)), "rw.u"((uchar)(producers)), "rw.u"((uchar)(consumers)))
#define WAIT(id) __asm__ volatile("nbarrier.wait %0(0,0)<0;1,0>" :: "rw.u"((uchar)(id)))
enum { BOTH, PRODUCER, CONSUMER };

SUB_GROUPS_OF_16
kernel void no_such_barrier(int one) {
  SIGNAL(FAULTY ? 40 * one : one, BOTH, 4, 4);  // !
  if (!FAULTY) WAIT(one);
}

SUB_GROUPS_OF_16
kernel void no_such_role(int one) {
  SIGNAL(one, FAULTY ? 3 * one : BOTH, 4, 4);  // !
  if (!FAULTY) WAIT(one);
}

SUB_GROUPS_OF_16
kernel void counts_differ(int one) {
  SIGNAL(one, BOTH, FAULTY && get_sub_group_id() == 3 ? 3 : 4, 4);  // ! ?
  WAIT(one);
}

SUB_GROUPS_OF_16
kernel void producer_waits(int one) {
  bool is_producer = get_sub_group_id() == 0;
  SIGNAL(one, is_producer ? PRODUCER : CONSUMER, 1, 3);
  if (FAULTY || !is_producer)
    WAIT(one);  // !
}

SUB_GROUPS_OF_16
kernel void shares_the_counter(int one) {
  if (get_sub_group_id() < 2) {
    SIGNAL(one - FAULTY, BOTH, 2, 2);  // ?
    WAIT(one - FAULTY);
  }
  barrier(CLK_LOCAL_MEM_FENCE);  // !
}
