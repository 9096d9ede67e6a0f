"""The virtual machine: numba code over raw addresses, compiled once for every kernel."""
