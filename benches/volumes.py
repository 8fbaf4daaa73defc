"""`unsmear deconvolve --psf` on simulated z-stacks, beside Richardson and Lucy's method at its best.

Usage: volumes.py UNSMEAR [SEED]. Needs numpy and scipy.

The rival is told the background and the true PSF, and stops at the best of 300 steps. Scores are signal-to-error ratios in dB
against the specimen, with both means taken off. Each stack is also given a PSF that is half as wide again.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage, signal

from scores import Values

SHAPE = (28, 84, 84)

# Each microscope's flags, and how far its PSF is followed. The rival's is computed here, from the pupil's transform.
MICROSCOPES = {
    "Widefield, PSF cut short": ({"na": 1.1, "index": 1.33, "wavelength": 560, "pixel-size": 110, "z-step": 300}, 7),
    "Widefield, full haze": ({"na": 1.35, "index": 1.515, "wavelength": 600, "pixel-size": 100, "z-step": 260}, 27),
    "Confocal": ({"na": 1.4, "index": 1.515, "wavelength": 520, "pixel-size": 45, "z-step": 140}, 14),
}


def diffraction(optics: dict[str, float], reach: int, confocal: bool, scale: float = 1) -> Values:
    across = fft.fftfreq(320, optics["pixel-size"] / scale)
    radial, depths = np.hypot(*np.meshgrid(across, across)), np.arange(-reach, reach + 1) * optics["z-step"] / scale

    def intensity(wavelength: float) -> Values:
        axial = np.sqrt(np.maximum((optics["index"] / wavelength) ** 2 - radial**2, 0))
        pupil = np.exp(2j * np.pi * axial * depths[:, None, None]) * (radial * wavelength <= optics["na"])
        return np.asarray(fft.fftshift(np.abs(fft.ifft2(pupil)) ** 2, (1, 2)))

    psf = intensity(optics["wavelength"])
    if confocal:
        radius = 0.61 * optics["wavelength"] / optics["na"] / optics["pixel-size"] * scale
        pinhole = np.hypot(*np.mgrid[-15:16, -15:16]) <= radius
        psf = intensity(0.94 * optics["wavelength"]) * signal.fftconvolve(psf, pinhole[None], "same", axes=(1, 2))
    psf = psf[:, 160 - 2 * reach : 161 + 2 * reach, 160 - 2 * reach : 161 + 2 * reach]
    return np.asarray(psf / psf.sum())


def specimen(kind: str, shape: tuple[int, ...], random: np.random.Generator) -> Values:
    def field(width: float) -> Values:
        values = ndimage.gaussian_filter(random.standard_normal(shape), (width / 2.5, width, width))
        return np.asarray(values / values.std())

    def sheets(width: float) -> Values:
        return np.asarray(np.exp(-((field(width) * width) ** 2)))

    light: Values
    if kind == "beads":
        light = np.where(random.random(shape) < 4e-4, random.uniform(0.3, 1, shape), 0)
    elif kind == "fibres":
        light = sheets(8) * sheets(8)
    elif kind == "membranes":
        light = sheets(13) * np.exp(0.4 * field(7))
    else:
        light = np.where(field(14) > 0.7, np.exp(0.5 * field(2.5)), 0)
    light = ndimage.gaussian_filter(light, (0.45, 0.8, 0.8))
    return np.asarray(light / light.mean())


def richardson_lucy(counts: Values, psf: Values, background: float) -> Iterator[Values]:
    """With an unseen margin, and in single precision."""
    grid = [fft.next_fast_len(n + m // 2 + min(m // 2, 16), True) for n, m in zip(SHAPE, psf.shape, strict=True)]
    view, padded = tuple(map(slice, SHAPE)), np.zeros(grid, np.float32)
    padded[tuple(map(slice, psf.shape))] = psf
    transfer = fft.rfftn(np.roll(padded, [-(m // 2) for m in psf.shape], (0, 1, 2)))

    def back(stack: Values) -> Values:
        return np.asarray(fft.irfftn(fft.rfftn(stack.astype(np.float32), grid) * transfer.conj(), grid)).clip(0)

    visible = back(np.ones(SHAPE)).clip(1e-3)
    light = np.full_like(visible, counts.mean())
    while True:
        light *= back(counts / (fft.irfftn(fft.rfftn(light) * transfer, grid)[view].clip(0) + background)) / visible
        yield light[view]


def restored(stack: Values, psf: Values | str, flags: dict[str, float]) -> tuple[Values, bool]:
    """The result, and whether it was called recovered."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/in.npy", stack)
        if not isinstance(psf, str):
            np.save(f"{folder}/psf.npy", psf)
        command = [sys.argv[1], "deconvolve", f"{folder}/in.npy", "-o", f"{folder}/out.npy", "--json", "--psf"]
        command += [psf if isinstance(psf, str) else f"{folder}/psf.npy", *(f"--{k}={v}" for k, v in flags.items())]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        print(report["evidence"], report["volumes"], file=sys.stderr)
        return np.load(f"{folder}/out.npy"), report["verdict"] == "recovered"


def trial(name: str, kind: str, photons: float, random: np.random.Generator) -> list[float]:
    optics, reach = MICROSCOPES[name]
    psf, background = diffraction(optics, reach, name == "Confocal"), random.uniform(0.5, 20)
    light = photons * specimen(kind, tuple(np.add(SHAPE, psf.shape) - 1), random)
    truth = light[tuple(slice(m // 2, -(m // 2)) for m in psf.shape)]
    counts = random.poisson(signal.fftconvolve(light, psf, "valid").clip(0) + background).astype(np.float64)

    def score(result: Values) -> float:
        return float(10 * np.log10(truth.var() / (result - truth).var()))

    gain = random.uniform(0.5, 5)
    stack = np.round(gain * (counts + 0.7 * random.standard_normal(SHAPE)) + 100)
    ours, trusted = restored(stack, psf, {}) if "cut" in name else restored(stack, name.split(",")[0], optics)
    wide, passed = restored(stack, diffraction(optics, reach, name == "Confocal", 1.5), {})
    rival = max(map(score, itertools.islice(richardson_lucy(counts, psf, background), 300)))
    scores = [score(counts), rival, score(ours / gain), trusted, passed, passed and score(wide / gain) < score(counts)]
    print(name, kind, photons, np.round(scores, 2), file=sys.stderr)
    return [*scores, scores[2] - rival]


def main() -> None:
    random = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 0)
    print(
        "| Microscope | Photons | Input | Richardson–Lucy | unsmear | Least lead | Recovered | Too wide: recovered, and worse |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, photons in itertools.product(MICROSCOPES, (5, 200)):
        rows = np.array([trial(name, kind, photons, random) for kind in ("beads", "fibres", "membranes", "nuclei")])
        means, (trusted, passed, harmed) = (
            " | ".join(f"{x:.1f}" for x in rows.mean(0)[:3]),
            rows.sum(0)[3:6].astype(int),
        )
        print(
            f"| {name} | {photons} | {means} | {rows[:, 6].min():.1f} | {trusted} of 4 | {passed}, {harmed} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
