"""What the Python programs share: running named checks."""

import sys
import traceback


def run_checks(checks):
    """Runs those that the command line names, or else all, and exits. A check passes unless it raises."""
    has_failed = False
    for name in sys.argv[1:] or checks:
        try:
            checks[name]()
            print("ok", name, flush=True)
        except Exception:
            traceback.print_exc()
            print("WRONG", name, flush=True)
            has_failed = True
    sys.exit(has_failed)


def by_name(*functions):
    return {each.__name__: each for each in functions}
