// Each kernel has one fault if FAULTY is 1, and none if it is 0. "!" marks the finding's line, and "?" its other one.
// The mend is what the finding advises.

kernel void reversal(global float* y) {
  local float staged[64];
  int l = get_local_id(0);
  staged[l] = y[l];  // ?
  if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = staged[63 - l];  // !
}

kernel void refill(global const float* x, global float* y, int tiles) {
  local float tile[2][32], other[64];
  int l = get_local_id(0);
  float sum = 0;
  for (int t = 0; t < tiles; t++) {
    tile[l / 32][l % 32] = x[64 * t + l];  // !
    other[l] = t;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += tile[1 - l / 32][l % 32] * other[l];  // ?
    if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  }
  y[l] = sum;
}

kernel void tree(global float* y, local float* partial) {
  int l = get_local_id(0);
  partial[l] = y[l];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int half_ = get_local_size(0) / 2; half_; half_ /= 2) {
    if (l < half_)
      partial[l] += partial[l + half_];  // ! ?
    if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (l == 0) y[0] = partial[0];
}

kernel void shift_in_place(global float* y) {
  local float row[64];
  int l = get_local_id(0);
  row[l] = y[l];
  barrier(CLK_LOCAL_MEM_FENCE);
#if FAULTY
  row[l] = row[(l + 1) % 64];  // ! ?
#else
  float next = row[(l + 1) % 64];
  barrier(CLK_LOCAL_MEM_FENCE);
  row[l] = next;
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = row[63 - l];
}

void put(local float* to, int at, float value) {
  to[at] = value;  // ?
}

float take(local float* from, int at) {
  return from[at];  // !
}

kernel void in_helpers(global float* y) {
  local float staged[64];
  int l = get_local_id(0);
  put(staged, l, y[l]);
  if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  y[l] = take(staged, 63 - l);
}

kernel void wrong_flag_for_local(global float* y) {
  local float staged[64];
  int l = get_local_id(0);
  staged[l] = y[l];  // ?
  barrier(CLK_GLOBAL_MEM_FENCE | (FAULTY ? 0 : CLK_LOCAL_MEM_FENCE));
  y[l] = staged[63 - l];  // !
}

kernel void wrong_flag_for_global(global float* staged, global float* y) {
  int l = get_local_id(0);
  staged[l] = l;  // ?
  barrier(CLK_LOCAL_MEM_FENCE | (FAULTY ? 0 : CLK_GLOBAL_MEM_FENCE));
  y[l] = staged[63 - l];  // !
}

kernel void unfenced_arrival(global float* y) {
  local float staged[64];
  int l = get_local_id(0);
  staged[l] = y[l];  // ?
  intel_work_group_barrier_arrive(FAULTY ? 0 : CLK_LOCAL_MEM_FENCE);
  intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
  y[l] = staged[63 - l];  // !
}

kernel void plain_histogram(global const int* x, global int* bins) {
  int bin = x[get_global_id(0)] % 32;
#if FAULTY
  bins[bin] += 1;  // ! ?
#else
  atomic_inc(bins + bin);
#endif
}

kernel void barrier_in_a_branch(global float* y) {
  int l = get_local_id(0);
  if (!FAULTY || l < 32)
    barrier(CLK_LOCAL_MEM_FENCE);  // !
  y[l] = l;
}

kernel void barrier_after_a_return(global float* y, int n) {
  int l = get_local_id(0);
  if (FAULTY && l >= n) return;
  barrier(CLK_LOCAL_MEM_FENCE);  // !
  if (l < n) y[l] = l;
}

kernel void arrives_twice(global float* y) {
  intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
  if (!FAULTY) intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
  y[get_local_id(0)] = 1;
  intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);  // !
  intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
}

kernel void never_arrives(global float* y) {
  if (!FAULTY) intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
  y[get_local_id(0)] = 1;
  intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);  // !
}

kernel void steps_by_zero(global const float* x, global float* y, int n) {
  float sum = 0;
  for (int i = 0; i < n; i += FAULTY ? get_group_id(0) : 1)  // !
    sum += x[i];
  y[get_global_id(0)] = sum;
}

#define FENCE(order, scope) atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_##order, memory_scope_##scope)
#define RAISE(flag) atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_device)
#define READ(flag) atomic_load_explicit(flag, memory_order_relaxed, memory_scope_device)

kernel void no_release(global int* data, global atomic_int* flag, global int* y) {
  if (get_group_id(0) == 0) {
    data[0] = 42;  // ?
    if (!FAULTY) FENCE(acq_rel, device);
    RAISE(flag);
  } else {
    while (!READ(flag)) {}
    FENCE(acquire, device);
    y[0] = data[0];  // !
  }
}

kernel void gathers_locally(global int* data, global atomic_int* flag, global int* y) {
  int l = get_local_id(0);
  if (get_group_id(0) == 0) {
    data[l] = l;  // ?
    barrier(FAULTY ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
    if (!FAULTY) FENCE(acq_rel, device);
    if (l == 0) RAISE(flag);
  } else {
    while (!READ(flag)) {}
    if (!FAULTY) FENCE(acquire, device);
    y[l] = data[63 - l];  // !
  }
}

kernel void narrow_release(global int* data, global atomic_int* flag, global int* y) {
  if (get_group_id(0) == 0) {
    data[0] = 42;  // ?
    if (FAULTY) mem_fence(CLK_GLOBAL_MEM_FENCE); else FENCE(acq_rel, device);
    RAISE(flag);
  } else {
    while (!READ(flag)) {}
    FENCE(acquire, device);
    y[0] = data[0];  // !
  }
}

kernel void no_acquire(volatile global int* data, global atomic_int* flag, global int* y) {
  y[1 + get_group_id(0)] = data[1];
  if (get_group_id(0) == 0) {
    data[0] = 42;  // ?
    atomic_store_explicit(flag, 1, memory_order_release, memory_scope_device);
  } else {
    while (!READ(flag)) {}
    if (!FAULTY) FENCE(acq_rel, device);
    y[0] = data[0];  // !
  }
}

kernel void plain_flag(global int* flag, global int* y) {
  if (get_group_id(0) == 0) {
    RAISE((global atomic_int*)flag);  // ?
  } else {
#if FAULTY
    while (!*(volatile global int*)flag) {}  // !
#else
    while (!atomic_load((global atomic_int*)flag)) {}
#endif
    y[0] = 1;
  }
}

kernel void resets_its_counter(global atomic_int* counter) {
  if (FAULTY && get_group_id(0) == 0)
    atomic_store(counter, 0);  // ?
  atomic_fetch_add(counter, 1);  // !
}

kernel void grid_barrier(global atomic_int* arrived) {
  atomic_fetch_add(arrived, 1);
  while (atomic_load(arrived) < (FAULTY ? get_num_groups(0) : 1)) {}  // !
}
