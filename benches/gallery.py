"""Draws the manual's pictures of before and after, into docs/figures. All their noise and blur is simulated here.

Usage: gallery.py UNSMEAR. Needs matplotlib, numpy, pillow and scipy.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy import ndimage, signal

import shake
import volumes
from scores import Values

ROOT = Path(__file__).parents[1]
RANDOM = np.random.default_rng(0)


def run(folder: Path, *words: str | Path) -> None:
    subprocess.run([Path(sys.argv[1]).resolve(), *words, "-q"], cwd=folder, check=True)


def result(folder: Path, job: str, values: Values, *flags: str) -> Values:
    np.save(folder / "in.npy", values)
    run(folder, job, "in.npy", "-o", "out.npy", *flags)
    return np.asarray(np.load(folder / "out.npy"), np.float64)


def draw(name: str, panels: dict[str, Values], columns: int) -> None:
    """Pictures in 0..1, pixel for pixel or enlarged without smoothing."""
    height, width = next(iter(panels.values())).shape[:2]
    rows, side = len(panels) // columns, 8.8 / columns
    size = (8.8, rows * (side * height / width + 0.3))
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained")
    for own, (title, picture) in zip(axes.flat, panels.items(), strict=True):
        own.imshow(picture.clip(0, 1), "gray", vmin=0, vmax=1, interpolation="nearest")
        own.set_title(title, size=11)
        own.set_axis_off()
    figure.savefig(ROOT / f"docs/figures/{name}.jpg", dpi=100, pil_kwargs={"quality": 92})


def photographs(folder: Path) -> None:
    scene, view = shake.read(ROOT / "data/photos/astronaut.png"), np.s_[30:240, 120:330]
    noisy = (RANDOM.poisson(60 * scene**2.2) / 60).clip(0, 1) ** (1 / 2.2)
    Image.fromarray(np.round(255 * noisy).astype(np.uint8)).save(folder / "noisy.png")
    run(folder, "denoise", "noisy.png", "-o", "clean.png")
    draw("noise", {"60 photons for white": noisy[view], "denoise": shake.read(folder / "clean.png")[view]}, 2)

    paths, _ = shake.photographed(scene, shake.Camera(roll=0.5), str(folder), RANDOM)
    panels = {"The first of six frames": shake.read(paths[0])[view]}
    for title, given in (("deconvolve, that one alone", paths[:1]), ("deconvolve, all six", paths)):
        run(folder, "deconvolve", *given, "-o", "sharp.png")
        panels[title] = shake.read(folder / "sharp.png")[view]
    draw("shake", panels, 3)


def activity(cells: int, length: int) -> tuple[Values, Values]:
    """Spikes, and the fluorescence that they cause."""
    spikes = (RANDOM.random((cells, length)) < 0.012) * RANDOM.uniform(0.7, 1.4, (cells, length))
    return spikes, signal.lfilter([1], [1, -0.93], spikes)


def movies(folder: Path) -> None:
    distances = np.hypot(*(np.mgrid[:110, :110][:, None] - RANDOM.uniform(0, 110, (2, 35, 1, 1))))
    light = 1 + np.einsum("ct,cyx->tyx", 0.8 + 3 * activity(35, 400)[1], np.exp(-((distances / 5) ** 4)))
    counts = RANDOM.poisson(light).astype(np.float64)
    panels = {"One of 400 frames": counts, "denoise": result(folder, "denoise", counts), "The truth": light}
    draw("movie", {title: movie[200] / 7 for title, movie in panels.items()}, 3)

    along, thread = RANDOM.uniform(0, 40, (1500, 6)), RANDOM.integers(0, 5, (1500, 6))
    across = 20 + (thread - 2) * (along - 12) / 7 + 4 * np.sin(along / 6 + thread / 2)
    rows, columns = (np.exp(-((np.arange(40) - place[..., None]) ** 2) / 3.4) for place in (across, along))
    counts = RANDOM.poisson(150 * rows.swapaxes(1, 2) @ columns + 20).astype(np.float64)
    np.save(folder / "blinks.npy", counts)
    run(folder, "deconvolve", "blinks.npy", "-o", "molecules")
    x, y = np.loadtxt(folder / "molecules/events.csv", delimiter=",", skiprows=1)[:, 2:4].T
    found = ndimage.gaussian_filter(np.histogram2d(y, x, 280, [(0, 40)] * 2)[0], 0.7)
    panels = {"One of 1,500 frames": counts[0], "Their mean": counts.mean(0), "deconvolve: the molecules": found}
    draw(
        "molecules",
        {title: (own - own.min()) / np.quantile(own - own.min(), 0.998) for title, own in panels.items()},
        3,
    )


def stacks(folder: Path) -> None:
    optics, reach = volumes.MICROSCOPES["Widefield, full haze"]
    psf = volumes.diffraction(optics, reach, confocal=False)
    light = 100 * volumes.specimen("fibres", tuple(np.add((32, 110, 110), psf.shape) - 1), RANDOM)
    counts = RANDOM.poisson(signal.fftconvolve(light, psf, "valid") + 10).astype(np.float64)
    sharp = result(folder, "deconvolve", counts, "--psf=widefield", *(f"--{k}={v}" for k, v in optics.items()))
    shown = {
        "Recorded": counts,
        "deconvolve": sharp,
        "The truth": light[tuple(slice(m // 2, -(m // 2)) for m in psf.shape)],
    }
    panels = {}
    for view, axis, part in (("XY", 0, np.s_[12:20]), ("XZ", 1, np.s_[:, 45:65])):
        for title, stack in shown.items():
            projection = Image.fromarray(stack[part].max(axis).astype(np.float32)).resize(
                (110, 110 if axis == 0 else 83)
            )
            own = np.asarray(projection)[:83]
            panels[f"{title}, {view}"] = (own - own.min()) / np.quantile(own - own.min(), 0.998)
    draw("stack", panels, 3)


def traces(folder: Path) -> None:
    spikes, level = activity(8, 3000)
    noisy = level + np.linspace(1, 0, 3000) + 0.25 * RANDOM.standard_normal(level.shape)
    found, shown = result(folder, "deconvolve", noisy), np.s_[0, :900]
    figure, (above, below) = plt.subplots(2, figsize=(8.8, 3.4), sharex=True, layout="constrained")
    above.plot(noisy[shown], color="0.4", linewidth=0.6, label="One of eight traces")
    below.plot(found[shown], linewidth=1, label="deconvolve")
    below.plot(np.flatnonzero(spikes[shown]), spikes[shown][spikes[shown] > 0], "k.", label="The true spikes")
    below.set_xlabel("Frame")
    for own in (above, below):
        own.legend(loc="lower left", bbox_to_anchor=(0, 0.95), ncols=2, frameon=False)
    figure.savefig(ROOT / "docs/figures/spikes.png", dpi=100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for page in (photographs, movies, stacks, traces):
            page(Path(scratch))
