"""Learning a prior."""

from typing import Any, Literal, Unpack

from . import _core
from ._arrays import Path, several
from ._calls import Shared, call, checked
from ._results import Prior, warn_of


def train(
    samples: Any,
    *,
    latent: int | None = None,
    hidden: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    model: Literal["auto", "generator", "refiner", "both"] = "auto",
    from_scratch: bool = False,
    unfinished: Path | None = None,
    **more: Unpack[Shared],
) -> Prior:
    """Learns a prior from examples, clean or noisy.

    Parameters
    ----------
    samples
        Samples along the first axis; or a list of pictures, of any sizes; or a file or a folder.
    latent, hidden
        The length of a generator's latent, 20 by default, and the width of its hidden layers.
    epochs, batch
        How long to train, and on how many examples a step. By default they follow from the data.
    model
        A generator for samples of one shape, a refiner for pictures, or both for small grey pictures.
    from_scratch
        Whether a refiner starts from random weights, and not from the photo prior's.
    unfinished
        A file for the state after each epoch. The same call goes on from there if it was interrupted.

    Returns
    -------
    A `Prior`, for `denoise` and `recover`.

    References
    ----------
    Heckel, Huang, Hand and Voroninski, "Deep Denoising", section 7.2.

    Examples
    --------
    >>> import numpy as np, unsmear
    >>> random = np.random.default_rng(0)
    >>> peaks = np.exp(-(((np.arange(64) - random.uniform(15, 50, (500, 1))) / 5) ** 2))
    >>> prior = unsmear.train(peaks, latent=4, hidden=64, epochs=4)
    >>> noisy = peaks[:20] + random.normal(0, 0.2, (20, 64))
    >>> bool(np.std(unsmear.denoise(noisy, prior=prior) - peaks[:20]) < 0.07)
    True
    """
    keywords = checked(more, Shared) | {"latent": latent, "hidden": hidden, "epochs": epochs, "batch": batch}
    reply = call(
        _core.train, several(samples), unfinished, keywords=keywords | {"model": model, "from_scratch": from_scratch}
    )
    warn_of(reply)
    return Prior("trained", reply["checkpoint"], reply["report"], reply["preview"])
