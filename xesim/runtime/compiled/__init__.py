"""Modules of compiled kernels, and launching them. Only `magic` is loaded before it is used."""
