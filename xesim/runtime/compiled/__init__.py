"""Modules of compiled kernels, and launching them. Nothing here is loaded until it is used."""
