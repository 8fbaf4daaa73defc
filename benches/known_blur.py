"""PSNR of `unsmear deconvolve --psf`, and of total variation at the weight that suits each picture best.

Usage: known_blur.py UNSMEAR PICTURES KERNELS [SCENE ...]

PICTURES holds grey PNGs, and KERNELS `.npy` files. Each SCENE holds `sharp.png`, and a `frame-*.png` recorded under
each kernel. Needs numpy, pillow and scipy.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import fft, signal

from scores import Values, psnr, psnr_in_register

# A recorded frame is scored this far inside its borders, which is more than it has moved.
BORDER = 20


def read(path: Path) -> Values:
    return np.asarray(Image.open(path).convert("L")) / 255


def page(random: np.random.Generator, gamma: float) -> Values:
    """Lines of random letters, 11 to 30 pixels high, whose ink covers a pixel as light would under this gamma."""
    sheet, size = Image.new("L", (768, 768)), 3 * int(random.integers(11, 31))
    letters = list("etaoinshrdlucmfwypgbETAOIN    ")
    for top in range(0, sheet.height, size * 3 // 2):
        ImageDraw.Draw(sheet).text((0, top), "".join(random.choice(letters, 80)), 255, ImageFont.load_default(size))
    ink, paper = random.uniform([0, 0.7], [0.3, 1]) ** gamma
    return np.asarray((paper + (ink - paper) * np.asarray(sheet.reduce(3)) / 255) ** (1 / gamma))


def restored(blurred: Values, kernel: Values) -> tuple[Values, bool]:
    """The result, and whether the blur was taken to be in linear light."""
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(np.round(255 * blurred).astype(np.uint8)).save(f"{folder}/in.png")
        np.save(f"{folder}/psf.npy", kernel)
        command = [str(Path(sys.argv[1]).resolve()), "deconvolve", "--json", "in.png", "--psf", "psf.npy"]
        run = subprocess.run([*command, "-o", "out.npy"], cwd=folder, check=False, stdout=subprocess.PIPE)
        assert run.returncode in (0, 3)
        return np.load(f"{folder}/out.npy").astype(np.float64) / 255, json.loads(run.stdout)["srgb"]


def total_variation(blurred: Values, kernel: Values, weight: float) -> Values:
    """Minimises ½‖mask (kernel ∗ x − blurred)‖² + weight ‖∇x‖₁ by ADMM, with both terms split off."""
    side = len(kernel)
    margins = [(side, fft.next_fast_len(length + 2 * side, True) - length - side) for length in blurred.shape]
    data, seen = np.pad(blurred, margins, "edge"), np.pad(np.ones_like(blurred), margins)
    taps = [kernel, np.array([[1, -1]]), np.array([[1], [-1]])]
    filters = np.stack([fft.rfft2(each, data.shape) for each in taps])
    coupling = np.array([0.1, 20 * weight, 20 * weight])[:, None, None]
    power = (coupling * np.abs(filters) ** 2).sum(0)
    spectrum, multiplier = fft.rfft2(data) * filters[0].conj(), np.zeros((3, *data.shape))
    for _ in range(150):
        given = fft.irfft2(filters * spectrum, data.shape) + multiplier
        split = given * np.maximum(1 - weight / coupling[1] / np.maximum(np.hypot(given[1], given[2]), 1e-12), 0)
        split[0] = (seen * data + coupling[0] * given[0]) / (seen + coupling[0])
        multiplier = given - split
        spectrum = (coupling * filters.conj() * fft.rfft2(split - multiplier)).sum(0) / power
    start = side - side // 2
    return np.asarray(fft.irfft2(spectrum, data.shape)[start:, start:][: len(blurred), : blurred.shape[1]])


def row(data: str, problems: Iterable[tuple[Values, Values, Values]], noise: float, recorded: bool) -> None:
    def score(estimate: Values, sharp: Values) -> float:
        return psnr_in_register(estimate, sharp, BORDER) if recorded else psnr(estimate, sharp)

    scores, in_light = [], 0
    for blurred, kernel, sharp in problems:
        rival = max(score(total_variation(blurred, kernel, noise * share), sharp) for share in (0.03, 0.06, 0.12, 0.25))
        result, srgb = restored(blurred, kernel)
        scores.append([score(blurred, sharp), rival, score(result, sharp)])
        in_light += srgb
    means = " | ".join(f"{each:.2f}" for each in np.mean(scores, 0))
    print(f"| {data} | {means} | {in_light} of {len(scores)} |", flush=True)


def main() -> None:
    random = np.random.default_rng(0)
    pictures = [read(path)[:256, :256] for path in sorted(Path(sys.argv[2]).glob("*.png"))]
    kernels = [np.load(path) for path in sorted(Path(sys.argv[3]).glob("*.npy"))]

    def simulated(picture: Values, kernel: Values, noise: float, gamma: float) -> tuple[Values, Values, Values]:
        blurred, half = np.abs(signal.fftconvolve(picture**gamma, kernel, "valid")) ** (1 / gamma), len(kernel) // 2
        stored = np.round(255 * (blurred + noise * random.standard_normal(blurred.shape)).clip(0, 1)) / 255
        return stored, kernel, picture[half:-half, half:-half]

    print("| Data | Blurred | Total variation | unsmear | Taken for sRGB |\n|---|---|---|---|---|")
    for noise, gamma in ((0.01, 1), (0.03, 1), (0.01, 2.2)):
        problems = (simulated(*pair, noise, gamma) for pair in zip(pictures, itertools.cycle(kernels)))
        row(f"Simulated, {noise:.0%} noise, gamma {gamma}", problems, noise, recorded=False)
    for gamma in (1, 2.2):
        problems = (simulated(page(random, gamma), kernel, 0.01, gamma) for kernel in kernels)
        row(f"Print, 1% noise, gamma {gamma}", problems, 0.01, recorded=False)
    for scene in map(Path, sys.argv[4:]):
        frames = zip(sorted(scene.glob("frame-*.png")), kernels, strict=True)
        problems = ((read(frame), kernel, read(scene / "sharp.png")) for frame, kernel in frames)
        row(f"Recorded, {scene.name}", problems, 0.01, recorded=True)


if __name__ == "__main__":
    main()
