"""Assembles a Program and runs it on the CPU.

`vm` is the compiled virtual machine, `bodies` makes the vector ops that it calls, `assembly` turns a
program into its steps, and the modules here drive it from Python.
"""
