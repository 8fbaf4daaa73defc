"""Times a command's job through the Python package, for the speed benchmark.

Usage: package.py JOB INPUT [FLAG ...], where the wheel is installed. It prints the best time of the calls that fit in a second.
"""

import sys
import time
import warnings
from pathlib import Path

import unsmear


def main() -> None:
    warnings.simplefilter("ignore", unsmear.DoubtWarning)
    job, path, keywords = sys.argv[1], Path(sys.argv[2]), dict[str, object](quiet=True)
    for flag in " ".join(sys.argv[3:]).split("--")[1:]:
        name, _, value = flag.strip().partition(" ")
        keywords[name.replace("-", "_")] = int(value) if value.isdigit() else value or True
    inputs = sorted(path.iterdir()) if job == "denoise" and path.is_dir() else [path]
    times: list[float] = []
    while sum(times) < 1:
        started = time.perf_counter()
        for own in inputs:
            getattr(unsmear, job)(own, **keywords)
        times.append(time.perf_counter() - started)
    print(f"{min(times):.2f} s")


if __name__ == "__main__":
    main()
