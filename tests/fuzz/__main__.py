"""A long run of a fuzzer: `python -m tests.fuzz engine 0 100000`."""

import argparse
import os
import sys

from tests.fuzz.campaign import TARGETS, check_of, failing_seeds

parser = argparse.ArgumentParser(description="Tries each seed from start up to stop, and names those that fail.")
parser.add_argument("target", choices=TARGETS)
parser.add_argument("start", type=int)
parser.add_argument("stop", type=int)
options = parser.parse_args()

seeds, failures = range(options.start, options.stop), 0
for seed in failing_seeds(check_of(options.target), seeds):
    failures += 1
    print(f"Seed {seed} failed. To repeat it: python -m tests.fuzz {options.target} {seed} {seed + 1}", flush=True)
seconds = os.times().children_user + os.times().children_system
print(f"{options.target}: {failures} of {len(seeds):,} seeds failed, in {seconds:.0f} s of CPU time")
sys.exit(bool(failures))
