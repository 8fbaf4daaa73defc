"""PSNR of `unsmear denoise` with no flags, beside a rival that is given more.

Usage: quality.py UNSMEAR [DATA ...]. Needs numpy, scipy, pillow, tifffile and bm3d. Each of DATA is
- `digits`, or a folder of grey PNG pictures: Gaussian noise is added, and BM3D is told its level;
- a folder with `noisy/` and `clean/` in it: the rival is the Gaussian blur that suits each picture best;
- a TIFF movie from a scanning microscope: the same in three dimensions, as a gain alone.
"""

import gzip
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bm3d
import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

from scores import Values, psnr

WIDTHS = (0.5, 0.7, 1, 1.4, 2, 2.8, 4)


def read(path: Path) -> Values:
    return np.asarray(Image.open(path)) / 255


def denoised(noisy: Values | Path) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        source = noisy if isinstance(noisy, Path) else Path(folder, "in.npy")
        if not isinstance(noisy, Path):
            np.save(source, noisy)
        run = subprocess.run([sys.argv[1], "denoise", "-q", source, "-o", f"{folder}/out.npy"], check=False)
        assert run.returncode in (0, 3)
        return np.load(f"{folder}/out.npy").astype(np.float64)


def row(data: str, scores: Values) -> None:
    print(f"| {data} | " + " | ".join(f"{score:.2f}" for score in scores) + " |", flush=True)


def digits(random: np.random.Generator) -> None:
    packed = Path(__file__).parent.parent / "data/mnist/t10k-images-idx3-ubyte.gz"
    clean = np.frombuffer(gzip.decompress(packed.read_bytes()), "u1", offset=16).reshape(-1, 28, 28)[::100] / 255
    for sigma in (0.05, 0.1, 0.2, 0.3, 0.5, 0.8):
        noisy = clean + sigma * random.standard_normal(clean.shape)
        # One sheet of all digits lets BM3D match patches between them, which suits it best.
        sheet = noisy.reshape(10, 10, 28, 28).swapaxes(1, 2).reshape(280, 280)
        theirs = bm3d.bm3d(sheet, sigma).reshape(10, 28, 10, 28).swapaxes(1, 2).reshape(clean.shape)
        row(f"Digits, σ = {sigma}", np.array([psnr(each, clean) for each in (noisy, theirs, denoised(noisy))]))


def photographs(folder: Path, random: np.random.Generator) -> None:
    pictures = [np.asarray(Image.open(path).convert("L")) / 255 for path in sorted(folder.glob("*.png"))]
    for level in (15, 25, 50):
        scores = []
        for clean in pictures:
            noisy = clean + level / 255 * random.standard_normal(clean.shape)
            scores.append([psnr(each, clean) for each in (noisy, bm3d.bm3d(noisy, level / 255), denoised(noisy))])
        row(f"{folder.name}, σ = {level}/255", np.mean(scores, 0))


def recorded(folder: Path) -> None:
    def scores(path: Path) -> list[float]:
        noisy, clean = read(path), read(folder / "clean" / path.name)
        blurred = max(psnr(ndimage.gaussian_filter(noisy, width, axes=(0, 1)), clean) for width in WIDTHS)
        return [psnr(noisy, clean), blurred, psnr(denoised(path) / 255, clean)]

    # Names that begin with a word are grouped by it.
    paths = sorted((folder / "noisy").iterdir())
    for word, group in itertools.groupby(paths, lambda path: path.name.split("_")[0] if "_" in path.name else ""):
        row(f"{folder.name} {word}", np.mean([scores(path) for path in group], 0))


def movie(path: Path) -> None:
    """Alternate lines see nearly the same light, and have independent noise. So one set can judge the other."""
    frames = tifffile.imread(path).astype(np.float64)
    given = frames[:, 2:-1:2]
    judges = np.stack([frames[:, 1:-2:2], frames[:, 3::2]])
    lit = given.any(2) & judges.any(3).all(0)
    judge = judges.mean(0)[lit]
    # What the judge's own noise adds to any squared difference from it.
    excess = np.mean(judge * (judge - given[lit]))

    def blurs() -> Iterator[Values]:
        for moments, width in itertools.product(WIDTHS[::2], WIDTHS):
            yield ndimage.gaussian_filter(given, (moments, width, width))

    def error(estimate: Values) -> float:
        return float(np.mean((estimate[lit] - judge) ** 2) - excess)

    errors = np.array([error(given), min(map(error, blurs())), error(denoised(given))])
    row(path.name, 10 * np.log10(errors[0] / errors))


def main() -> None:
    random = np.random.default_rng(0)
    print("| Data | Noisy | Rival | unsmear |\n|---|---|---|---|")
    for path in map(Path, sys.argv[2:]):
        if path.name == "digits":
            digits(random)
        elif path.is_file():
            movie(path)
        elif (path / "noisy").is_dir():
            recorded(path)
        else:
            photographs(path, random)


if __name__ == "__main__":
    main()
