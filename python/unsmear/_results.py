"""What the jobs return."""

import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, Path
from ._calls import call


class DoubtWarning(UserWarning):
    """A result was returned, but the data does not support it. The message says why, and what to try."""


def warn_of(reply: dict[str, Any]) -> None:
    """Warns the caller of the job that calls this, if there is a doubt."""
    if reply.get("warning"):
        warnings.warn(reply["warning"], DoubtWarning, stacklevel=3)


def table_of(reply: dict[str, Any]) -> NDArray[np.void]:
    """A reply's events, with whole numbers in the first two columns."""
    names = reply["columns"]
    rows = np.frombuffer(reply["rows"], [(name, np.float64) for name in names])
    return rows.astype([(name, np.int64 if place < 2 else np.float64) for place, name in enumerate(names)])


@dataclass(frozen=True, eq=False)
class Result:
    """What a job found. A notebook shows its preview. What the job does not have is None.

    Where the input is a Dask array, so are `restored` and `sparse`, and `events` and `cells` are delayed.

    Attributes
    ----------
    verdict
        "recovered", "doubtful" or "failed".
    reason
        Why, and what to try.
    restored
        The sharp or clean picture, stack or traces.
    common
        What all frames share: a pulse, a PSF, a filter or a picture.
    sparse
        What each frame has alone: spikes, molecules or its blur. A long movie has it only with `sparse=True`.
    psf
        A known blur, as it was used.
    events, cells
        A movie's molecules, and the cells of calcium traces. `pandas.DataFrame` takes either.
    latents
        Each sample's latent, with `latents=True`.
    pictures
        PNG files by name: the "preview", and a movie's "events" and any "drift".
    report
        All that the command reports as JSON.
    """

    verdict: str
    reason: str
    restored: Floats | Any = field(default=None, repr=False)
    common: Floats | Any = field(default=None, repr=False)
    sparse: Floats | Any = field(default=None, repr=False)
    psf: Floats | Any = field(default=None, repr=False)
    events: NDArray[np.void] | Any = field(default=None, repr=False)
    cells: list[dict[str, Any]] | Any = field(default=None, repr=False)
    latents: Floats | Any = field(default=None, repr=False)
    pictures: dict[str, bytes] = field(default_factory=dict, repr=False)
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    def _repr_png_(self) -> bytes | None:
        return self.pictures.get("preview")


def result_of(reply: dict[str, Any], transposed: bool = False, **lazy: Any) -> Result:
    names = ("verdict", "reason", "restored", "common", "sparse", "psf", "cells", "latents", "report")
    fields = {name: reply[name] for name in names if name in reply}
    fields |= {name: reply[name].T for name in ("restored", "sparse") if transposed and name in reply}
    fields["events"] = table_of(reply) if "rows" in reply else None
    fields["pictures"] = {name: reply[name] for name in ("preview", "events", "drift") if name in reply}
    return Result(**fields | lazy)


@dataclass(frozen=True, eq=False)
class Prior:
    """A trained prior. A notebook shows what a new one makes of some of its samples.

    Attributes
    ----------
    name
        What reports call it.
    checkpoint
        The bytes of its safetensors file.
    report
        Its losses, if it was just trained.

    Examples
    --------
    >>> import unsmear
    >>> unsmear.Prior.load("digits-10").save("mine.safetensors")
    >>> unsmear.Prior.load("mine.safetensors")
    Prior(name='mine.safetensors')
    """

    name: str
    checkpoint: bytes = field(repr=False)
    report: dict[str, Any] = field(default_factory=dict, repr=False)
    preview: bytes | None = field(default=None, repr=False)

    @classmethod
    def load(cls, path: Path) -> "Prior":
        """Reads a checkpoint, or takes the built-in prior of this name."""
        return cls(str(path), call(_core.load, path, keywords={})["checkpoint"])

    def save(self, path: Path) -> None:
        """Writes a checkpoint, which the command takes too."""
        call(_core.save, path, self.checkpoint, keywords={})

    def _repr_png_(self) -> bytes | None:
        return self.preview


def named(prior: Prior | Path | None) -> Prior | Path | None:
    if prior is None or isinstance(prior, Prior | str | os.PathLike):
        return prior
    raise ValueError(f"`prior` must be a Prior, a path or a built-in prior's name, not {type(prior).__name__}")
