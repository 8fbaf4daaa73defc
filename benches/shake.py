"""PSNR of `unsmear deconvolve` on shaken photographs, with no flags.

Usage: shake.py UNSMEAR [DATA ...]. Needs numpy, pillow and scipy. Each of DATA is
- a folder with `sharp.*` and `frame-*` in it, which are restored together, and one by one if they are small;
- or a folder of colour pictures, each of which is photographed in every way below.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from scores import Values, psnr_in_register

# The most pixels of a frame that is also restored alone.
SMALL = 10**6


@dataclass
class Camera:
    frames: int = 6
    # The length of its track in pixels, and how far it rolls in degrees.
    track: float = 18
    roll: float = 0
    noise: float = 0.008
    quality: int | None = None
    lamps: int = 0
    passer_by: bool = False


CAMERAS = {
    "A camera that rolls": Camera(roll=1.5),
    "The same, JPEG at quality 85": Camera(roll=1.5, noise=0.015, quality=85),
    "Lamps at night": Camera(roll=0.5, lamps=25),
    "Blurs of 70 pixels, four frames": Camera(frames=4, track=70),
    "Two frames": Camera(frames=2),
    "A passer-by": Camera(passer_by=True),
    "No shake, eight noisy frames": Camera(frames=8, track=0, noise=0.05),
    "One photograph": Camera(frames=1),
}


def read(path: Path) -> Values:
    return np.asarray(Image.open(path).convert("RGB")) / 255


def exposed(light: Values, camera: Camera, random: np.random.Generator) -> Values:
    """The mean of the views along a hand's track, which passes through the scene's own view."""
    moments = max(1, round(2 * camera.track))
    track = ndimage.gaussian_filter1d(random.standard_normal((3, moments)), moments / 12, axis=1).cumsum(1)
    track -= track.mean(1, keepdims=True)
    for part, length in ((track[:2], camera.track), (track[2:], np.radians(camera.roll))):
        part *= length * random.uniform(0.5, 1) / max(np.ptp(part, axis=1).max(), 1e-9)
    (height, width), total = light.shape[:2], np.zeros_like(light)
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(light, 2, 0)]
    for down, across, angle in track.T:
        matrix = (1, angle, across - angle * height / 2, -angle, 1, down + angle * width / 2)
        total += np.dstack([np.asarray(p.transform(p.size, Image.Transform.AFFINE, matrix, 2)) for p in planes])
    return total / moments


def photographed(scene: Values, camera: Camera, folder: str, random: np.random.Generator) -> tuple[list[Path], Values]:
    light, margin, paths = scene**2.2, round(camera.track) // 2 + 12, []
    view = np.s_[margin:-margin, margin:-margin]
    if camera.lamps:
        light *= 0.3
        for y, x in random.integers(0, scene.shape[:2], (camera.lamps, 2)):
            light[y : y + 4, x : x + 4] = random.uniform(3, 30)
    for frame in range(camera.frames):
        moment = light.copy()
        if camera.passer_by:
            moment[120:170, 60 + 35 * frame : 80 + 35 * frame] = (0.5, 0.02, 0.02)
        if frame == 0:
            sharp = moment[view].clip(0, 1) ** (1 / 2.2)
        stored = exposed(moment, camera, random)[view].clip(0, 1) ** (1 / 2.2)
        stored = (stored + camera.noise * random.standard_normal(stored.shape)).clip(0, 1)
        paths.append(Path(folder, f"{frame}.jpg" if camera.quality else f"{frame}.png"))
        Image.fromarray(np.round(255 * stored).astype(np.uint8)).save(paths[-1], quality=camera.quality)
    return paths, sharp


def scored(paths: list[Path], sharp: Values) -> tuple[float, float, bool]:
    """The best frame's PSNR, the result's, and whether that was called recovered. Both are in grey, at one brightness."""

    def score(picture: Values) -> float:
        grey = np.atleast_3d(picture).mean(2)
        return psnr_in_register(grey * sharp.mean() / grey.mean(), sharp.mean(2), min(sharp.shape[:2]) // 10)

    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run([sys.argv[1], "deconvolve", "-q", *paths, "-o", f"{folder}/out.npy"], check=False)
        assert run.returncode in (0, 3)
        result = np.load(f"{folder}/out.npy").astype(np.float64) / 255
    return max(score(read(path)) for path in paths), score(result), run.returncode == 0


def row(data: str, scores: Iterable[tuple[float, float, bool]]) -> None:
    best, ours, trusted = np.transpose(list(scores))
    print(
        f"| {data} | {best.mean():.1f} | {ours.mean():.1f} | {(ours - best).min():.1f} "
        f"| {trusted.sum():.0f} of {len(trusted)} |",
        flush=True,
    )


def main() -> None:
    random = np.random.default_rng(0)
    print("| Data | Best frame | unsmear | Least gain | Recovered |\n|---|---|---|---|---|")
    for data in map(Path, sys.argv[2:]):
        if paths := sorted(data.glob("frame-*")):
            sharp = read(next(data.glob("sharp.*")))
            row(f"{data.name}, {len(paths)} frames", [scored(paths, sharp)])
            if sharp[..., 0].size <= SMALL:
                row(f"{data.name}, one by one", (scored([path], sharp) for path in paths))
            continue
        scenes = [read(path) for path in sorted(data.iterdir())]
        for name, camera in CAMERAS.items():
            with tempfile.TemporaryDirectory() as folder:
                row(name, (scored(*photographed(scene, camera, folder, random)) for scene in scenes))


if __name__ == "__main__":
    main()
