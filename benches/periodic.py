"""How well `unsmear deconvolve` recovers a grey photograph of 128×128 under the paper's model, and from how few frames.

Usage: periodic.py UNSMEAR. Needs pillow.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

SEEDS = range(5)
PHOTOGRAPH = Path(__file__).parents[1] / "data/photos/astronaut.png"


def trial(folder: str, count: int, noise: float, seed: int) -> tuple[bool, float]:
    """Whether the result is called recovered, and its PSNR after the best shift and scale."""
    unsmear = Path(sys.argv[1]).resolve()
    made = f"simulate periodic --picture grey.png --count {count} --noise {noise} --seed {seed} -o made -q"
    subprocess.run([unsmear, *made.split()], cwd=folder, check=True)
    found = ["deconvolve", "made/frames.npy", "--truth", "made/common.npy", "--json"]
    report = json.loads(subprocess.run([unsmear, *found], cwd=folder, capture_output=True, check=False).stdout)
    return report["verdict"] == "recovered", report["truth"]["psnr"]


def main() -> None:
    print("| Frames | Noise | Recovered | Their least PSNR |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        Image.open(PHOTOGRAPH).convert("L").reduce(4).save(f"{folder}/grey.png")
        for count, noise in ((100, 0), (130, 0), (160, 0), (250, 0), (1000, 0), (1000, 0.0001), (1000, 0.001)):
            scores = [psnr for recovered, psnr in (trial(folder, count, noise, seed) for seed in SEEDS) if recovered]
            least = f"{min(scores):.0f}" if scores else ""
            print(f"| {count:,} | {noise} | {len(scores)} of {len(SEEDS)} | {least} |", flush=True)


if __name__ == "__main__":
    main()
