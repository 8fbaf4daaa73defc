"""Times a movie on a Dask cluster of one worker, and of two. Run it where the wheel is installed, with Dask."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import dask.array
import distributed
import numpy as np

import unsmear

RANDOM = np.random.default_rng(0)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def molecules(count: int, side: int) -> Any:
    centres = RANDOM.uniform(0, side, (2, count, side * side // 400, 1))
    down, across = np.exp(-((np.arange(side) - centres) ** 2) / 3.4)
    return (RANDOM.poisson(200 * down.swapaxes(1, 2) @ across + 20) + 100).astype(np.uint16)


def cluster() -> None:
    movie = molecules(3000, 96)
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(n_workers=workers, **options) as own, distributed.Client(own) as client:
            held = client.persist(dask.array.from_array(movie, (100, -1, -1)))
            distributed.wait(held)
            started = time.perf_counter()
            events: Any = unsmear.deconvolve(held, quiet=True).events
            learning, applying = time.perf_counter() - started, seconds(events.compute)
            denoising = seconds(unsmear.denoise(held, memory=24).mean().compute)
        print(f"{workers} workers: learning {learning:.1f} s, molecules {applying:.1f} s, denoising {denoising:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    cluster()
