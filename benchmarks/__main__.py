"""`make bench`: prints each figure beside its target. All times are of the whole call, on one worker."""

import functools

from threadpoolctl import threadpool_limits

from benchmarks import checker, gemm, pictures, startup, workloads
from benchmarks.timing import best_of

_MEGABYTE = 1 << 20


def show(name: str, figures: str, value: float, target: float | None, unit: str) -> None:
    verdict = "" if target is None else f"{'within' if value <= target else 'MISSES'} {target:g}{unit}"
    print(f"  {name:40}{figures:>26}{value:10.2f}{unit:3} {verdict}", flush=True)


def show_ratio(name: str, own: float, other: float, target: float | None) -> None:
    show(name, f"{own * 1e3:.2f} ms / {other * 1e3:.2f} ms", own / other, target, "x")


def main() -> None:
    timed = []
    for workload, unchecked_target, checked_target in (
        (workloads.copy(), 4, 3),
        (workloads.layer_norm(), 5, 3),
        (workloads.gemm(), None, 3),
        (workloads.scattered_copy(), None, None),
    ):
        launches = (functools.partial(workload.launch, workers=1, check=check) for check in ("off", "raise"))
        timed.append((workload.name, *best_of(workload.baseline, *launches), unchecked_target, checked_target))
        assert workload.is_right(), workload.name
    print("Unchecked, against the baseline")
    for name, baseline, unchecked, _, target, _ in timed[:2]:
        show_ratio(name, unchecked, baseline, target)
    for row in gemm.measure():
        show_ratio(*row)
    print("Every check on, against unchecked")
    for name, _, unchecked, checked, _, target in timed:
        show_ratio(name, checked, unchecked, target)

    print("Memory of the checks, against the arrays' size plus 200 MB")
    for workload_name in checker.SIZES:
        for scale in (1, 10):
            name, used, arrays = checker.memory(workload_name, scale)
            target = None if "scattered" in name else round(arrays / _MEGABYTE) + 200
            show(name, f"arrays of {arrays / _MEGABYTE:.0f} MB", used / _MEGABYTE, target, " MB")

    print("Time to an answer")
    cold, warm = startup.process_seconds()
    show("cold start", "", cold, 30, " s")
    show("warm start", "", warm, 2.5, " s")
    show("an edited layer norm", "", startup.edit_seconds(), 0.2, " s")
    seconds, lines = checker.million_faults()
    show("a million faulty messages", f"a report of {lines} lines", seconds, None, " s")

    print("Pictures")
    for name, seconds, nbytes in pictures.measure():
        most_seconds, most_bytes = pictures.TARGETS[name]
        show(name, "", seconds, most_seconds, " s")
        show("", "", nbytes / 1000, most_bytes / 1000, " KB")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
