"""Removing a blur."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np

from . import _core
from ._arrays import given, is_lazy, labelled, optional, several
from ._calls import Shared, call, checked
from ._results import Result, result_of, warn_of


class Deconvolution(Shared, total=False):
    sigma: float | None
    na: float | None
    wavelength: float | Sequence[float] | None
    index: float | None
    pinhole: float | None
    pixel_size: float | None
    z_step: float | None
    size: int | None
    common: Any
    truth: Any
    frames: slice | range | int | None
    crop: Sequence[slice | range] | None
    channel: int | None
    gain: float | None
    offset: float | None
    no_drift: bool
    sparse: bool
    start: str | None
    theta: float | None
    mu: float | None
    step: float | None
    fixed_step: bool
    iterations: int | None
    restarts: int | None
    plain: bool


def deconvolve(
    recording: Any,
    /,
    *,
    psf: Any = None,
    kind: Literal["auto", "periodic", "burst", "pulses"] = "auto",
    method: Literal["auto", "mgd", "l4"] = "auto",
    axes: str | None = None,
    **more: Unpack[Deconvolution],
) -> Result:
    """Removes a known blur, or finds the one signal that frames share and what each has alone.

    Parameters
    ----------
    recording
        Frames along the first axis; with `psf`, any traces, pictures or z-stacks. One shaken photograph needs
        `kind="burst"` or `axes`.
    psf
        The blur, if it is known: an array or a file, a list of them for a z-stack's channels, "widefield" or "confocal".
    kind
        The model: hand-held photographs, pulses such as molecules and spikes, or the paper's periodic one.
    method
        "mgd" is the paper's Algorithm 1, and "l4" the same descent on its rival loss.
    axes
        Such as "TYX" or "ZYX". By default they follow from the shape.
    sigma
        With `psf`, the noise's standard deviation. By default it is estimated.
    na, wavelength, index, pinhole
        The optics that a PSF is computed from: nanometres for each channel, and Airy units.
    pixel_size, z_step
        A voxel's sides in nanometres, for a PSF or for the events.
    size, common
        The pulse's or the blurs' length; or a pulse that was found earlier, to apply.
    frames, crop, channel
        The part to use: a slice, a slice for each spatial axis as `np.s_[0:64, 0:64]` gives, and a number.
    gain, offset, no_drift, sparse
        The camera's counts per photon and its dark value; whether events keep the specimen's drift; and whether a
        long movie has `sparse` too.
    truth
        The true common signal, to score against.
    start, theta, mu, step, fixed_step, iterations, restarts, plain
        How the paper's descent runs, as the command's flags say.

    Returns
    -------
    A `Result`. From a Dask array, the blur is learnt and judged at once on a sample, and the rest is lazy.

    References
    ----------
    Shi and Chi, "Manifold Gradient Descent Solves Multi-Channel Sparse Blind Deconvolution Provably and Efficiently".

    Examples
    --------
    >>> import numpy as np, unsmear
    >>> random = np.random.default_rng(0)
    >>> spikes = random.random((10, 2000)) < 0.01
    >>> traces = [np.convolve(own, 0.9 ** np.arange(60))[:2000] + random.normal(0, 0.1, 2000) for own in spikes]
    >>> found = unsmear.deconvolve(traces)
    >>> found.verdict, bool(np.corrcoef(found.sparse.ravel(), spikes.ravel())[0, 1] > 0.95)
    ('recovered', True)
    """
    recording, axes, transposed = labelled(recording, axes)
    keywords: dict[str, Any] = checked(more, Deconvolution) | {
        "kind": kind,
        "method": method,
        "axes": axes,
        "lazy": is_lazy(recording),
    }
    common, truth = keywords.pop("common", None), keywords.pop("truth", None)
    if keywords.get("wavelength") is not None:
        keywords["wavelength"] = np.atleast_1d(keywords["wavelength"])
    if isinstance(keywords.get("frames"), int):
        keywords["frames"] = slice(keywords["frames"])
    if isinstance(keywords.get("crop"), slice | range):
        keywords["crop"] = [keywords["crop"]]
    if psf is None:
        reply = call(_core.deconvolve, given(recording), optional(common), optional(truth), keywords=keywords)
    else:
        blind = [("common", common is not None), ("truth", truth is not None)]
        reply = call(_core.restore, given(recording), several(psf), blind, keywords=keywords)
    warn_of(reply)
    if not is_lazy(recording):
        return result_of(reply, transposed)
    from ._dask import found, restored

    lazy = found(recording, reply, keywords) if psf is None else {"restored": restored(recording, reply, keywords)}
    return result_of(reply, **lazy)
