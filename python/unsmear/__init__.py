"""Recovers signals from unknown noise and unknown blur.

`denoise`, `deconvolve`, `recover` and `train` are the command's jobs, with its flags as keywords. They take any real
array, anything with a shape that can be sliced, or a file's path, and give float32 in the input's units. NaN is a
missing sample.

Every job takes these keywords too:

axes
    The input's axes, such as "TYX" or "YXC".
dataset
    The array to read, where the input is a file of several.
backend, threads, memory, seed
    Where to compute, on how many threads, with how many megabytes at hand, and from which seed. With less
    memory, fewer of a movie's frames help each other.
quiet
    Whether long work shows no progress.

Bad input raises `ValueError`, or `OSError` for a file. A result that should not be trusted gives a `DoubtWarning`.
"""

from ._core import VERSION as __version__
from ._deconvolve import deconvolve
from ._denoise import denoise, recover
from ._results import DoubtWarning, Prior, Result
from ._train import train

__all__ = ["DoubtWarning", "Prior", "Result", "__version__", "deconvolve", "denoise", "recover", "train"]
