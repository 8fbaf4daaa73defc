"""Arrays and files in the three forms that the library reads. None is copied whole."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float32]

# The axes that xarray's users name.
LETTERS = {"time": "T", "frame": "T", "channel": "C"} | {letter.lower(): letter for letter in "TZYXC"}


class Memory(NamedTuple):
    buffer: NDArray[np.uint8]
    shape: tuple[int, ...]
    kind: str
    big_endian: bool


class Sliced(NamedTuple):
    read: Callable[[list[tuple[int, int]]], Floats]
    shape: tuple[int, ...]
    kind: str
    itemsize: int


class Files(NamedTuple):
    paths: list[Path]


Given: TypeAlias = Memory | Sliced | Files


def is_lazy(array: object) -> bool:
    """Whether it is a Dask array. Dask is not imported to ask."""
    return hasattr(array, "dask") and hasattr(array, "rechunk")


def given(array: Any) -> Given:
    items = array if isinstance(array, list | tuple) else [array]
    if items and all(isinstance(path, str | os.PathLike) for path in items):
        return Files(list(items))
    # Tables and series are indexed by their labels, so they are no sliceable arrays.
    if hasattr(array, "iloc"):
        array = array.to_numpy(np.float32, na_value=np.nan)
    elif getattr(array, "mode", None) == "P":
        array = np.asarray(array.convert("RGB"))
    elif any(map(np.ma.isMaskedArray, items)):
        array = np.ma.asarray(array)
    elif not (hasattr(array, "__getitem__") and isinstance(getattr(array, "dtype", None), np.dtype)):
        array = np.asarray(array)
    dtype, shape = array.dtype, tuple(array.shape)
    if dtype.kind not in "buif":
        raise ValueError(f"the values are of type {dtype}, but must be real numbers")
    if not all(isinstance(length, int | np.integer) for length in shape):
        raise ValueError("the array's shape is not known; call its compute_chunk_sizes() first")
    if type(array) in (np.ndarray, np.memmap) and array.flags.c_contiguous and dtype.itemsize <= 8:
        return Memory(array.reshape(-1).view(np.uint8), shape, dtype.kind, dtype.str.startswith(">"))

    def read(ends: list[tuple[int, int]]) -> Floats:
        part = array[tuple(slice(*own) for own in ends)]
        part = np.asanyarray(part.compute() if is_lazy(part) else part).astype(np.float32, copy=False)
        return np.require(np.asarray(np.ma.filled(part, np.nan)), requirements=["C", "A"])

    return Sliced(read, shape, dtype.kind, dtype.itemsize)


def labelled(array: Any, axes: str | None) -> tuple[Any, str | None, bool]:
    """An input without its labels, the axes that those name unless some are given, and whether it was transposed."""
    if isinstance(array, str | os.PathLike):
        os.stat(array)
    if hasattr(array, "dims") and hasattr(array, "data"):
        letters = [LETTERS.get(str(name).lower(), "?") for name in array.dims]
        return array.data, axes or (None if "?" in letters or "X" not in letters else "".join(letters)), False
    if hasattr(array, "columns") and hasattr(array, "iloc") and axes is None:
        return array.to_numpy(np.float32, na_value=np.nan).T, "TX", True
    if hasattr(array, "getbands") and array.getbands()[-1] == "A":
        return array, axes or "YXA", False
    return array, axes, False


def optional(array: Any) -> Given | None:
    return None if array is None else given(array)


def several(arrays: Any) -> list[Given]:
    """A list of arrays of two axes or more as those arrays, and anything else as one."""
    if isinstance(arrays, list | tuple) and arrays and all(getattr(own, "ndim", 0) > 1 for own in arrays):
        return [given(own) for own in arrays]
    return [given(arrays)]
