// Each kernel has one fault if FAULTY is 1, and none if it is 0. "!" marks the finding's line, and "?" its other one.

#pragma OPENCL EXTENSION cl_khr_subgroup_named_barrier : enable

__attribute__((intel_reqd_sub_group_size(16)))
kernel void too_few_come(global float* y) {
  local NamedBarrier_t* meeting = named_barrier_init(FAULTY ? 3 : 2);
  if (get_sub_group_id() < 2)
    work_group_named_barrier(meeting, CLK_LOCAL_MEM_FENCE);  // !
  y[get_local_id(0)] = 1;
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void counts_work_items(global float* y) {
  local NamedBarrier_t* meeting = named_barrier_init(FAULTY ? 64 : 4);
  work_group_named_barrier(meeting, CLK_LOCAL_MEM_FENCE);  // !
  y[get_local_id(0)] = 1;
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void too_many_come(global float* y) {
  local NamedBarrier_t* meeting = named_barrier_init(FAULTY ? 2 : 4);
  work_group_named_barrier(meeting, CLK_LOCAL_MEM_FENCE);  // !
  y[get_local_id(0)] = 1;
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void fences_only_local(global float* staged, global float* y) {
  local NamedBarrier_t* meeting = named_barrier_init(4);
  int l = get_local_id(0);
  staged[l] = y[l];  // ?
  work_group_named_barrier(meeting, FAULTY ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
  y[l] = staged[63 - l];  // !
}
