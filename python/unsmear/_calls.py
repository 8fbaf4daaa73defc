"""Calling the library: its keywords, and its progress."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

# Work that takes more seconds than this shows its progress.
PATIENCE = 2.0


class Shared(TypedDict, total=False):
    """The keywords of every job. The package's own text describes them."""

    dataset: str | None
    backend: Literal["auto", "cpu", "ndarray", "wgpu"]
    threads: int | None
    memory: int | None
    seed: int
    quiet: bool


def checked(more: Mapping[str, Any], known: type) -> dict[str, Any]:
    """The further keywords of a call, if they are all fields of the `known` ones."""
    for name in more.keys() - known.__annotations__.keys():
        raise TypeError(f"there is no keyword {name!r}")
    return dict(more)


def plain(name: str, value: Any) -> Any:
    """A keyword's value as JSON has it."""
    if isinstance(value, slice | range):
        if value.step not in (None, 1):
            raise ValueError(f"`{name}` takes no step")
        return {
            "start": plain(name, value.start or 0),
            "end": sys.maxsize if value.stop is None else plain(name, value.stop),
        }
    if isinstance(value, list | tuple):
        return [plain(name, own) for own in value]
    if isinstance(value, np.generic | np.ndarray):
        return plain(name, value.tolist())
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not np.isfinite(value)):
        raise ValueError(f"`{name}` cannot be {value!r}")
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def call(job: Callable[..., dict[str, Any]], *arguments: object, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The reply of one of the library's jobs. A keyword that is None has its default."""
    text = json.dumps({name: plain(name, value) for name, value in keywords.items() if value is not None})
    started, shown = time.monotonic(), ""

    def write(line: str) -> None:
        nonlocal shown
        if line != shown and sys.stderr is not None:
            print(f"\r{line:{len(shown)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            shown = line

    def show(stage: str, done: int, steps: int) -> None:
        if not keywords.get("quiet") and time.monotonic() > started + PATIENCE:
            write(f"unsmear: {stage} {min(done / steps, 1):.0%}" if steps else "unsmear: working")

    try:
        return job(*arguments, text, show)
    finally:
        write("")
