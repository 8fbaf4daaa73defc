"""Times each job through the Python package beside the command, and a Dask cluster of one worker beside one of two.

Run it where the wheel is installed, with Dask: `python benches/package.py target/release/unsmear`.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import distributed
import numpy as np

import unsmear

PHOTOGRAPH = Path(__file__).parents[1] / "data/photos/astronaut.png"
RANDOM = np.random.default_rng(0)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def molecules(count: int, side: int) -> Any:
    centres = RANDOM.uniform(0, side, (2, count, side * side // 400, 1))
    down, across = np.exp(-((np.arange(side) - centres) ** 2) / 3.4)
    return (RANDOM.poisson(200 * down.swapaxes(1, 2) @ across + 20) + 100).astype(np.uint16)


def cases() -> Iterator[tuple[str, str, Any, dict[str, Any]]]:
    """Each case's name, job, input and keywords."""
    photograph = unsmear.denoise(PHOTOGRAPH, sigma=0)
    for side in (64, 2048):
        clean = np.tile(photograph, (4, 4, 1))[:side, :side]
        yield f"a photograph of {side}", "denoise", RANDOM.normal(clean, 10).clip(0, 255).astype(np.uint8), {}
    box = np.ones((5, 5))
    for side in (64, 1024):
        clean = np.tile(photograph[..., 1], (2, 2))[:side, :side]
        blurred = np.mean([np.roll(clean, (y - 2, x - 2), (0, 1)) for y, x in np.ndindex(5, 5)], 0)
        yield f"a known blur of {side}", "deconvolve", RANDOM.normal(blurred, 2), {"psf": box}
    for count, side in ((20, 32), (1500, 128)):
        yield f"molecules in {count} frames of {side}", "deconvolve", molecules(count, side), {}
    one = np.pad(np.ones((20, 3)), [(4, 4), (13, 12)])
    for count in (1, 300):
        digits = np.clip(RANDOM.normal(one, 0.02, (count, 28, 28)), 0, 1)
        yield f"{count} digits with gaps", "recover", digits, {"mask": RANDOM.random((28, 28)) < 0.7}
    for count, epochs in ((100, 1), (5000, 5)):
        peaks = np.exp(-(((np.arange(256) - RANDOM.uniform(50, 200, (count, 1))) / 9) ** 2))
        yield f"training on {count} spectra", "train", peaks, {"epochs": epochs}


def calls(binary: str, folder: Path) -> None:
    for name, job, array, keywords in cases():
        np.save(folder / "input.npy", array)
        flags = ["-o", "out" if job in ("deconvolve", "train") else "out.npy"]
        for keyword, value in keywords.items():
            np.save(folder / f"{keyword}.npy", value)
            flags += [f"--{keyword}", f"{keyword}.npy" if np.ndim(value) else str(value)]
        where = Path(tempfile.mkdtemp(dir=folder))
        flags[1] = str(where / flags[1])
        command = partial(subprocess.run, [binary, job, "input.npy", *flags], cwd=folder, capture_output=True)
        call = partial(getattr(unsmear, job), array, quiet=True, **keywords)
        theirs, ours = np.min([[seconds(command), seconds(call)] for _ in range(3)], 0)
        print(f"{name:36} command {theirs:7.3f} s, Python {ours:7.3f} s, {ours / theirs - 1:+.0%}", flush=True)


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
    with tempfile.TemporaryDirectory() as scratch:
        calls(str(Path(sys.argv[1]).resolve()), Path(scratch))
    cluster()
