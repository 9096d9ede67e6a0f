"""Turns a kernel into a Program by running it once, on values that are not known yet.

`transform` rewrites control flow as calls into `flow`. At a run-time branch or loop, `flow` takes `snapshot`s
of all the state that the function can reach, and `merge` turns whatever differs into variables.
"""
