"""`unsmear deconvolve` on molecules with known places and on neurons with known spikes, beside Picasso and OASIS.

Usage: events.py UNSMEAR DATA. Needs numpy and scipy.

DATA holds `molecules/NAME-PIXEL.tif` with `NAME-PIXEL.npy` (frame from 1, x and y in nanometres); `indicators/NAME.npz`
(`dff`, `spikes` and `rate`); and the rivals' scores by the same measures in `baselines.json`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage, optimize, spatial

from scores import Values

# A molecule is found if an event is paired with it within this many nanometres.
TOLERANCE = 250


def deconvolve(source: Path, folder: str, *flags: str) -> bool:
    """Whether the result was called recovered."""
    command = [sys.argv[1], "deconvolve", str(source), "-o", folder, "--format", "npy", *flags]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def paired(found: Values, truth: Values) -> Values:
    """The distances within the tolerance, of a pairing that has the most of them."""
    distances = spatial.distance.cdist(found, truth)
    chosen = distances[optimize.linear_sum_assignment(np.minimum(distances, 2 * TOLERANCE) ** 2)]
    return np.asarray(chosen[chosen < TOLERANCE])


def molecules(truth_file: Path, folder: str) -> str:
    deconvolve(truth_file.with_suffix(".tif"), folder, "--pixel-size", truth_file.stem.split("-")[1])
    found, truth = np.loadtxt(f"{folder}/events.csv", delimiter=",", skiprows=1)[:, 1:4], np.load(truth_file)
    frames = np.unique(truth[:, 0])
    errors = np.concatenate([paired(found[found[:, 0] == t, 1:], truth[truth[:, 0] == t, 1:]) for t in frames])
    return f"{len(errors) / (len(found) + len(truth) - len(errors)):.2f} | {np.sqrt(np.mean(errors**2)):.0f}"


def spikes(traces: Values, folder: str) -> tuple[Values, bool]:
    np.save(f"{folder}/in.npy", traces)
    trusted = deconvolve(Path(f"{folder}/in.npy"), folder)
    return np.load(f"{folder}/sparse.npy"), trusted


def correlation(found: Values, truth: Values, rate: float) -> float:
    """The cells' mean, smoothed over 0.1 s (0.2 s below 14 Hz), at the lag within 0.15 s that suits the median cell."""
    a, b = (ndimage.gaussian_filter1d(1.0 * x, rate * (0.1 if rate >= 14 else 0.2), axis=1) for x in (found, truth))
    reach = int(np.ceil(0.15 * rate))
    lagged = [
        np.nan_to_num([np.corrcoef(np.roll(u, lag), v)[0, 1] for u, v in zip(a, b, strict=True)])
        for lag in range(-reach, reach + 1)
    ]
    return float(np.mean(lagged[int(np.argmax(np.median(lagged, axis=1)))]))


def main() -> None:
    data = Path(sys.argv[2])
    rivals = json.loads((data / "baselines.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(data.glob("molecules/*.npy")):
            jaccard, error = rivals[f"molecules/{path.stem.split('-')[0]}"]
            print(f"| {path.stem} | {jaccard:.2f} | {error:.0f} | {molecules(path, folder)} |")
        for path in sorted(data.glob("indicators/*.npz")):
            traces, truth, rate = (np.load(path)[name] for name in ("dff", "spikes", "rate"))
            alone = [spikes(trace[None], folder) for trace in traces]
            found = [spikes(traces, folder)[0], np.concatenate([own for own, _ in alone])]
            scores = [np.mean(rivals[f"indicators/{path.stem}"]), *(correlation(own, truth, rate) for own in found)]
            cells = f"{sum(trusted for _, trusted in alone)} of {len(alone)}"
            print(f"| {path.stem} | {rate:.0f} | {' | '.join(f'{score:.2f}' for score in scores)} | {cells} |")


if __name__ == "__main__":
    main()
