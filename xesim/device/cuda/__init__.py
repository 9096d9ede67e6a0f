"""NVIDIA GPUs, through numba-cuda, which is not imported until one is asked for."""
