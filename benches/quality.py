"""PSNR of `unsmear denoise` and of BM3D on the same noise. BM3D is told its level; unsmear is not.

Usage: quality.py UNSMEAR FOLDER, with a folder of grey PNG pictures. Needs numpy, pillow and bm3d.
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import bm3d
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Values = NDArray[np.float64]


def psnr(estimate: Values, clean: Values) -> float:
    return float(-10 * np.log10(np.mean((estimate.clip(0, 1) - clean) ** 2)))


def denoised(noisy: Values) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/in.npy", noisy)
        subprocess.run([sys.argv[1], "denoise", "-q", f"{folder}/in.npy", "-o", f"{folder}/out.npy"], check=True)
        return np.load(f"{folder}/out.npy").astype(np.float64)


def row(data: str, sigma: str, scores: Values) -> None:
    print(f"| {data} | {sigma} | " + " | ".join(f"{score:.2f}" for score in scores) + " |", flush=True)


def main() -> None:
    random = np.random.default_rng(0)
    print("| Data | σ | Noisy | BM3D | unsmear |\n|---|---|---|---|---|")
    packed = Path(__file__).parent.parent / "data/mnist/t10k-images-idx3-ubyte.gz"
    digits = np.frombuffer(gzip.decompress(packed.read_bytes()), "u1", offset=16).reshape(-1, 28, 28)[::100] / 255
    for sigma in (0.05, 0.1, 0.2, 0.3, 0.5, 0.8):
        noisy = digits + sigma * random.standard_normal(digits.shape)
        # One sheet of all digits lets BM3D match patches between them, which suits it best.
        sheet = noisy.reshape(10, 10, 28, 28).swapaxes(1, 2).reshape(280, 280)
        theirs = bm3d.bm3d(sheet, sigma).reshape(10, 28, 10, 28).swapaxes(1, 2).reshape(digits.shape)
        row("Digits", str(sigma), np.array([psnr(each, digits) for each in (noisy, theirs, denoised(noisy))]))

    pictures = [np.asarray(Image.open(path).convert("L")) / 255 for path in sorted(Path(sys.argv[2]).glob("*.png"))]
    for level in (15, 25, 50):
        scores = []
        for clean in pictures:
            noisy = clean + level / 255 * random.standard_normal(clean.shape)
            scores.append([psnr(each, clean) for each in (noisy, bm3d.bm3d(noisy, level / 255), denoised(noisy))])
        row("Photographs", f"{level}/255", np.mean(scores, 0))


if __name__ == "__main__":
    main()
