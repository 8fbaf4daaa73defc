"""What `unsmear denoise` changes in clean pictures, and what it makes of flat fields.

Usage: harm.py UNSMEAR [FOLDER ...], with folders of clean 8-bit pictures. Needs numpy and pillow.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Values = NDArray[np.float64]


def denoised(values: Values) -> tuple[Values, bool]:
    """The result, and whether it was doubted."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/in.npy", values)
        command = [sys.argv[1], "denoise", f"{folder}/in.npy", "-o", f"{folder}/out.npy"]
        code = subprocess.run(command, capture_output=True, check=False).returncode
        assert code in (0, 3)
        return np.load(f"{folder}/out.npy").astype(np.float64), code == 3


def main() -> None:
    print("| Clean pictures | Count | Least PSNR | Median | Exit 3 |\n|---|---|---|---|---|")
    for folder in map(Path, sys.argv[2:]):
        pictures = [np.asarray(Image.open(path), np.float64) for path in sorted(folder.iterdir())]
        results = [denoised(picture) for picture in pictures]
        errors = [np.mean((result - picture) ** 2) for (result, _), picture in zip(results, pictures, strict=True)]
        least, median = 10 * np.log10(255**2 / np.quantile(errors, [1, 0.5]))
        print(
            f"| {folder.name} | {len(pictures)} | {least:.1f} | {median:.1f} | {sum(doubt for _, doubt in results)} |"
        )

    random = np.random.default_rng(0)
    print("\n| Flat field | Photons a pixel | Structure, over the noise | Its peak |\n|---|---|---|---|")
    for shape in ((192, 192), (20, 64, 64), (200, 64, 64)):
        for photons in (0.05, 0.5, 5):
            # A photomultiplier's pulses vary in height.
            noisy = random.gamma(3 * random.poisson(photons, shape)) / 3 + 0.1 * random.standard_normal(shape)
            made = (denoised(noisy)[0] - noisy.mean()) / noisy.std()
            print(f"| {'×'.join(map(str, shape))} | {photons} | {made.std():.3f} | {np.abs(made).max():.1f} |")


if __name__ == "__main__":
    main()
