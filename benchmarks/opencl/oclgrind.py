"""Prints the time of each problem under `oclgrind --data-races`, as a line for the parent process."""

import json

import numpy as np

from benchmarks.opencl.problems import PROBLEMS, SOURCE
from benchmarks.peers.oclgrind_device import VERSION, build, finding_no_fault, launcher

if __name__ == "__main__":
    program = build(SOURCE)
    with finding_no_fault(program.race):
        for problem in (make() for make in PROBLEMS):
            kernel, output = getattr(program, problem.name), np.empty_like(problem.expected)
            sizes = problem.global_size, problem.local_size
            launch = launcher(kernel, (*problem.inputs, output), problem.numbers, *sizes)
            seconds = problem.time(launch, output)  # once, since it takes seconds and compiles nothing
            print(json.dumps({"version": VERSION, "kernel": problem.name, "seconds": seconds}))
