"""Runs a function in a forked process that has little memory and time."""

import concurrent.futures
import multiprocessing
import pathlib
import resource
import signal

import xesim as xe

_WALL_SECONDS_PER_CPU_SECOND = 10


def _cap(megabytes, seconds):
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (megabytes << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    signal.alarm(_WALL_SECONDS_PER_CPU_SECOND * seconds)


def capped(function, *args, megabytes=512, seconds=10):
    """Gives or raises what the function does. Past a cap, that is `MemoryError` or `BrokenProcessPool`."""
    xe.arange(2) + 1  # loads the engine, which is not what is being capped
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(1, context, _cap, (megabytes, seconds)) as pool:
        return pool.submit(function, *args).result()
