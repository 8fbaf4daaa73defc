"""From a photograph to a figure: `python examples/figure.py [PICTURE]` writes figure.png.

With no picture it takes one of the repository's, which is real and has only the noise that it came with.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unsmear

path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "data/photos/astronaut.png"
noisy = plt.imread(path)[..., :3] / (1 if str(path).lower().endswith(".png") else 255)
result = unsmear.denoise(noisy, full_output=True)

removed = noisy - result.restored
panels = {"recorded": noisy, "denoised": result.restored, "removed, times 10": 0.5 + 10 * removed}
figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for own, (title, picture) in zip(axes, panels.items(), strict=True):
    own.imshow(np.clip(picture, 0, 1))
    own.set(title=title, xticks=[], yticks=[])
figure.suptitle(f"{result.verdict}: noise of level {255 * result.report['sigma']:.1f} in 255")
figure.savefig("figure.png")
