"""Removing noise, and filling in what was not measured."""

from typing import Any, Literal, TypeAlias, Unpack, overload

import numpy as np

from . import _core
from ._arrays import Floats, Path, given, is_lazy, labelled, optional
from ._calls import Shared, call, checked
from ._results import Prior, Result, named, result_of, warn_of

Method: TypeAlias = Literal["auto", "descent", "autoencoder"]


class Descent(Shared, total=False):
    truth: Any
    latents: bool
    start: str
    sign_flip: Literal["auto", "always", "converged", "never"]
    restarts: int | None
    iterations: int | None
    fixed_step: bool
    step: float | None


class Denoising(Descent, total=False):
    sigma: float | None
    prior: Prior | Path | None
    method: Method
    axes: str | None


class Recovery(Denoising, total=False):
    matrix: Any
    mask: Any


@overload
def denoise(array: Any, *, full_output: Literal[False] = False, **more: Unpack[Denoising]) -> Floats | Any: ...
@overload
def denoise(array: Any, *, full_output: Literal[True], **more: Unpack[Denoising]) -> Result: ...
def denoise(
    array: Any,
    *,
    sigma: float | None = None,
    prior: Prior | Path | None = None,
    method: Method = "auto",
    axes: str | None = None,
    full_output: bool = False,
    **more: Unpack[Descent],
) -> Any:
    """Removes the noise from a picture, a movie, a stack, traces or samples.

    Parameters
    ----------
    array
        The noisy values. A Dask array gives a lazy Dask array.
    sigma
        The standard deviation of white noise, in the array's units. By default noise of any kind is estimated.
    prior
        A `Prior`, a checkpoint's path, or a built-in prior's name. By default one that suits the values.
    method
        "descent" is the paper's Algorithm 1, and "autoencoder" one pass through a generator's two halves.
    axes
        Such as "TYX" for a movie or "YXC" for colours. By default they follow from the shape.
    full_output
        Whether to return a `Result`, with the verdict, the noise that was found and a preview.
    truth, latents
        With `full_output`: an answer to score against, and whether to keep each sample's latent.
    start, sign_flip, restarts, iterations, fixed_step, step
        How a generator's descent runs, as the command's flags say.

    Returns
    -------
    The clean values, in the array's shape and units.

    References
    ----------
    Heckel, Huang, Hand and Voroninski, "Deep Denoising: Rate-Optimal Recovery of Structured Signals with a Deep Prior".

    Examples
    --------
    >>> import numpy as np, unsmear
    >>> clean = np.kron(np.eye(4), np.full((16, 16), 100.0))
    >>> noisy = clean + np.random.default_rng(0).normal(0, 10, clean.shape)
    >>> bool(np.std(unsmear.denoise(noisy) - clean) < 3)
    True
    """
    array, axes, transposed = labelled(array, axes)
    keywords = checked(more, Descent) | {"sigma": sigma, "method": method, "axes": axes, "full_output": full_output}
    truth = keywords.pop("truth", None)
    truth = optional(np.transpose(truth) if transposed and truth is not None else truth)
    reply = call(_core.denoise, given(array), named(prior), truth, keywords=keywords | {"lazy": is_lazy(array)})
    if "plan" in reply:
        from ._dask import restored

        return restored(array, reply, keywords)
    warn_of(reply)
    result = result_of(reply, transposed)
    return result if full_output else result.restored


@overload
def recover(measured: Any, *, full_output: Literal[False] = False, **more: Unpack[Recovery]) -> Floats: ...
@overload
def recover(measured: Any, *, full_output: Literal[True], **more: Unpack[Recovery]) -> Result: ...
def recover(
    measured: Any,
    *,
    matrix: Any = None,
    mask: Any = None,
    prior: Prior | Path | None = None,
    sigma: float | None = None,
    method: Method = "auto",
    axes: str | None = None,
    full_output: bool = False,
    **more: Unpack[Descent],
) -> Any:
    """Recovers samples from a few linear measurements, or fills in their missing values.

    Parameters
    ----------
    measured
        Rows of `matrix @ sample`, or samples of which only a part is known.
    matrix
        Of shape (m, n), for samples of n values.
    mask
        Not zero where values are known, for one sample or for each.
    prior
        One with a generator; by default that of handwritten digits.
    sigma, method, axes, full_output, truth, latents, start, sign_flip, restarts, iterations, fixed_step, step
        As for `denoise`.

    Returns
    -------
    The whole samples.

    References
    ----------
    Heckel, Huang, Hand and Voroninski, "Deep Denoising", section 6.

    Examples
    --------
    >>> import numpy as np, unsmear
    >>> one = np.zeros((28, 28))
    >>> one[4:24, 13:16] = 1
    >>> known = np.arange(28)[:, None] % 3 > np.zeros(28)
    >>> bool(unsmear.recover(one * known, mask=known)[12, 14] > 0.8)
    True
    """
    keywords = checked(more, Descent) | {"sigma": sigma, "method": method, "axes": axes, "full_output": full_output}
    truth = optional(keywords.pop("truth", None))
    reply = call(
        _core.recover, given(measured), optional(matrix), optional(mask), named(prior), truth, keywords=keywords
    )
    warn_of(reply)
    return result_of(reply) if full_output else reply["restored"]
