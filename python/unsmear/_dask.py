"""A plan of the library's as a Dask graph. The plan says how the array is cut, so its own chunks change nothing."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from . import _core
from ._arrays import Floats, given
from ._calls import call
from ._results import DoubtWarning, table_of


def on_workers(keywords: dict[str, Any]) -> dict[str, Any]:
    """A worker runs a task on each of its cores, so a task takes one thread unless it is told otherwise."""
    return {name: keywords.get(name) for name in ("backend", "memory", "seed")} | {
        "threads": keywords.get("threads") or 1,
        "quiet": True,
    }


def work(seen: Any, plan: bytes, keywords: dict[str, Any], at: Sequence[int]) -> dict[str, Any]:
    reply = call(_core.piece, plan, at, given(seen), keywords=keywords)
    if reply["warning"]:
        # A cluster's own function passes it on to the client.
        warn = getattr(sys.modules.get("distributed"), "warn", warnings.warn)
        warn(f"in the piece at {tuple(at)}: {reply['warning']}", DoubtWarning)
    return reply


def share(seen: Any, plan: bytes, keywords: dict[str, Any], block_id: Sequence[int]) -> Any:
    return work(seen, plan, keywords, block_id)["values"]


def fold(before: Floats | None, own: Floats, after: Floats | None, axis: int, halo: int) -> Floats:
    """A piece's own part along one axis, plus what its neighbours' halos have for it."""
    whole = np.moveaxis(own, axis, 0)
    part = whole[0 if before is None else halo : None if after is None else -halo].copy(order="K")
    if before is not None:
        part[:halo] += np.moveaxis(before, axis, 0)[-halo:]
    if after is not None:
        part[-halo:] += np.moveaxis(after, axis, 0)[:halo]
    return np.moveaxis(part, 0, axis)


def folded(shares: Any, axis: int, lengths: tuple[int, ...], halo: int) -> Any:
    name = f"unsmear-fold-{tokenize(shares.name, axis)}"

    def key(at: tuple[int, ...], step: int) -> tuple[Any, ...] | None:
        return (
            (shares.name, *at[:axis], at[axis] + step, *at[axis + 1 :]) if 0 <= at[axis] + step < len(lengths) else None
        )

    tasks = {
        (name, *at): (fold, key(at, -1), key(at, 0), key(at, 1), axis, halo) for at in np.ndindex(shares.numblocks)
    }
    chunks = (*shares.chunks[:axis], lengths, *shares.chunks[axis + 1 :])
    return da.Array(HighLevelGraph.from_collections(name, tasks, [shares]), name, chunks, meta=shares._meta)


def in_parts(array: Any, reply: dict[str, Any]) -> Any:
    return array.rechunk(tuple(map(tuple, reply["parts"])), method="tasks")


def restored(array: Any, reply: dict[str, Any], keywords: dict[str, Any]) -> Any:
    """The result of a plan that keeps the array's shape, in the array's chunks."""
    parts, halos = in_parts(array, reply), {axis: halo for axis, halo in enumerate(reply["halos"]) if halo}
    seen = da.overlap.overlap(parts, halos, "none", allow_rechunk=False) if halos else parts
    plan, meta = dask.delayed(reply["plan"], pure=True), np.empty((0,) * array.ndim, np.float32)
    shares = seen.map_blocks(share, plan, on_workers(keywords), dtype=np.float32, meta=meta)
    for axis, halo in halos.items():
        shares = folded(shares, axis, parts.chunks[axis], halo)
    return shares.rechunk(array.chunks, method="tasks")


def events(plan: bytes, keywords: dict[str, Any], each: list[bytes]) -> Any:
    return table_of(call(_core.event_table, plan, each, keywords=keywords))


def cells(each: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    return [cell for own in each for cell in own]


def found(array: Any, reply: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """The lazy fields of a blind deconvolution's result. Only pulses are applied piece by piece."""
    if "plan" not in reply:
        return {name: da.from_array(reply[name]) for name in ("sparse", "restored") if name in reply}
    parts, plan, keywords = in_parts(array, reply), dask.delayed(reply["plan"], pure=True), on_workers(keywords)
    blocks = np.ndenumerate(parts.to_delayed())
    pieces = [dask.delayed(work, pure=True)(block, plan, keywords, at) for at, block in blocks]
    counts = max(parts.chunks, key=len) if len(pieces) > 1 else [reply["count"]]
    sparse = [
        da.from_delayed(piece["values"], (count, *reply["extent"]), np.float32)
        for piece, count in zip(pieces, counts, strict=True)
    ]
    lazy = {"sparse": da.concatenate(sparse)}
    if reply["has_events"]:
        lazy["events"] = dask.delayed(events, pure=True)(plan, keywords, [piece["found"] for piece in pieces])
    if reply["has_cells"]:
        lazy["cells"] = dask.delayed(cells, pure=True)([piece["cells"] for piece in pieces])
    return lazy
