"""SYCL devices, through numba-dpex and dpctl. Neither is imported until a device is asked for."""
