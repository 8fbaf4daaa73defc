"""Distances from a sharp picture. Values run from 0 to 1."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize, signal

Values = NDArray[np.float64]


def psnr(estimate: Values, sharp: Values) -> float:
    return float(-10 * np.log10(np.mean((estimate.clip(0, 1) - sharp) ** 2)))


def psnr_in_register(estimate: Values, sharp: Values, border: int) -> float:
    """Of grey pictures, at the best shift of less than the `border`, which is left out."""
    inside = np.s_[border:-border, border:-border]
    match = signal.correlate(*(ndimage.gaussian_laplace(each, 2) for each in (estimate, sharp[inside])), "valid")
    start = border - np.array(np.unravel_index(match.argmax(), match.shape), float)
    spline = ndimage.spline_filter(estimate, mode="mirror")

    def loss(shift: Values) -> float:
        return -psnr(ndimage.shift(spline, shift, mode="mirror", prefilter=False)[inside], sharp[inside])

    simplex = start + np.array([[0, 0], [0.5, 0], [0, 0.5]])
    return -float(
        optimize.minimize(loss, start, method="Nelder-Mead", tol=0.02, options={"initial_simplex": simplex}).fun
    )
