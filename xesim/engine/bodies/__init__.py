"""Op bodies: small functions that llvmlite compiles on first use, and the machine calls by address.

Written as numba functions, the hundreds of combinations of op and type would take minutes to compile.
"""
