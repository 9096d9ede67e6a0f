"""Tries a range of seeds in another process, so that a crash or a hang is reported with its seed."""

import faulthandler
import gc
import importlib
import multiprocessing
import sys
import traceback

TARGETS = ("engine", "cpp_types", "dumps", "listings")
"""Modules of this package, each with a `check(seed)`."""

_SEEDS_PER_PROCESS = 20_000
"""The engine keeps the machine code of every op that it has met."""


def _try_seeds(check, seeds, current, patience):
    faulthandler.enable()
    gc.freeze()
    gc.set_threshold(50_000)
    for seed in seeds:
        current.value = seed
        faulthandler.dump_traceback_later(patience, exit=True)
        try:
            check(seed)
        except Exception:
            traceback.print_exc()
            sys.exit(1)


def check_of(target):
    return importlib.import_module(f"tests.fuzz.{target}").check


def failing_seeds(check, seeds, patience=300):
    """Yields each seed that raises, kills its process or takes more than `patience` seconds."""
    context = multiprocessing.get_context("spawn")
    current = context.RawValue("q")
    while seeds:
        batch, current.value = seeds[:_SEEDS_PER_PROCESS], seeds[0]
        process = context.Process(target=_try_seeds, args=(check, batch, current, patience), daemon=True)
        process.start()
        process.join()
        if process.exitcode:
            yield current.value
        seeds = seeds[seeds.index(current.value) + 1 :]
