"""A Dask array gives what the whole array gives, on two worker processes. A small `memory` makes small pieces."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd
import pytest

import unsmear


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def tasks(lazy):
    return sum(name.startswith(("share", "work")) * len(layer) for name, layer in lazy.dask.layers.items())


def blurred(clean, psf):
    axes, centred = range(clean.ndim), np.pad(psf, [(0, a - b) for a, b in zip(clean.shape, psf.shape, strict=True)])
    centred = np.roll(centred, [-(side // 2) for side in psf.shape], axes)
    return np.fft.ifftn(np.fft.fftn(clean) * np.fft.fftn(centred)).real


def bell(*widths):
    places = np.meshgrid(*(np.arange(-3 * width, 3 * width + 1) / width for width in widths), indexing="ij")
    values = np.exp(-sum(place**2 for place in places) / 2)
    return values / values.sum()


@pytest.fixture
def movie(discs, random):
    return random.poisson(discs(48, 48) * (1 + 0.3 * np.sin(np.arange(130) / 9))[:, None, None] / 10).astype(np.uint16)


@pytest.mark.parametrize("chunks", [(130, 48, 48), (7, 20, 31)])
def test_a_movie_is_the_same_whatever_its_chunks(client, movie, chunks):
    lazy = unsmear.denoise(da.from_array(movie, chunks), memory=0)
    assert (lazy.chunksize, lazy.dtype, tasks(lazy)) == (chunks, np.float32, 7)
    np.testing.assert_allclose(lazy.compute(), unsmear.denoise(movie, memory=0), atol=0.01)


def test_a_large_picture_has_no_seams(client, discs, random):
    noisy = np.stack([discs(400, 420) + random.normal(0, sigma, (400, 420)) for sigma in (10, 3)])
    lazy = unsmear.denoise(da.from_array(noisy, (1, 90, 400)), axes="CYX", memory=3)
    error = np.abs(lazy.compute() - unsmear.denoise(noisy, axes="CYX")) / [[[10]], [[3]]]
    assert tasks(lazy) == 4 and error.mean() < 0.005 and error[:, 190:210].mean() < 0.01


def test_traces_and_samples_keep_their_kind(client, traces, random):
    traces *= random.choice([1, 30], (12, 1))
    lazy = unsmear.denoise(da.from_array(traces, (5, 100)), memory=1)
    np.testing.assert_allclose(lazy.compute(), unsmear.denoise(traces), atol=1e-3)
    ones = np.zeros((60, 28, 28))
    ones[:, 4:24, 13:16] = 1
    noisy = ones + random.normal(0, 0.2, ones.shape)
    lazy = unsmear.denoise(da.from_array(noisy, 9), prior=unsmear.Prior.load("digits"), memory=1)
    assert tasks(lazy) == 3 and np.std(lazy.compute() - unsmear.denoise(noisy, prior="digits")) < 0.01


def test_a_known_blur_in_a_large_picture(client, discs, random):
    clean = discs(300, 520)
    recorded = blurred(clean, bell(2, 2)) + random.normal(0, 1, clean.shape)
    result, whole = (
        unsmear.deconvolve(own, psf=bell(2, 2), memory=4) for own in (da.from_array(recorded, 77), recorded)
    )
    assert tasks(result.restored) == 6 and result.verdict == "recovered"
    errors = [np.square(own - clean) for own in (result.restored.compute(), whole.restored)]
    for part in (np.s_[:], np.s_[146:158]):
        assert errors[0][part].mean() == pytest.approx(errors[1][part].mean(), rel=0.05)


def test_missing_frames_stay_missing_under_a_known_blur(client, discs, random):
    frames = np.stack([blurred(discs(48, 48), bell(1, 1)) + random.normal(0, 1, (48, 48)) for _ in range(3)])
    frames[1] = np.nan
    lazy, whole = (
        unsmear.deconvolve(own, psf=bell(1, 1), memory=0).restored for own in (da.from_array(frames), frames)
    )
    assert tasks(lazy) == 3
    np.testing.assert_allclose(lazy.compute(), whole, atol=1)


def test_a_known_blur_in_a_large_z_stack(client, random):
    clean = 4000.0 * (random.random((12, 40, 900)) < 0.003)
    recorded = random.poisson(blurred(clean, bell(1, 2, 2)).clip(0) + 10).astype(np.uint16)
    result, whole = (
        unsmear.deconvolve(own, psf=bell(1, 2, 2), memory=1) for own in (da.from_array(recorded, 99), recorded)
    )
    restored = result.restored.compute()
    assert tasks(result.restored) == 3 and restored.sum() == pytest.approx(recorded.sum(), rel=0.02)
    assert np.corrcoef(restored.ravel(), whole.restored.ravel())[0, 1] > 0.98


def test_a_pulse_is_learnt_once_and_applied_to_a_long_movie(client, molecules):
    movie = molecules(1100)
    result, whole = (unsmear.deconvolve(own, pixel_size=100) for own in (da.from_array(movie, (90, 32, 32)), movie))
    sparse, events = dask.compute(result.sparse, result.events)
    assert tasks(result.sparse) == 3 and len(events) > 3000
    np.testing.assert_allclose(sparse, whole.sparse, atol=0.01)
    pd.testing.assert_frame_equal(pd.DataFrame(events), pd.DataFrame(whole.events))


def test_cells_keep_their_numbers(client, traces):
    result, whole = (unsmear.deconvolve(own, memory=0) for own in (da.from_array(traces, 500), traces))
    assert result.cells.compute() == whole.cells and tasks(result.sparse) == 12
    assert unsmear.deconvolve(da.from_array(traces[0])).sparse.compute().shape == (1, 1500)


def test_a_worker_s_doubt_reaches_the_client(client, random):
    lazy = unsmear.denoise(da.from_array(random.normal(size=(64, 64))))
    with pytest.warns(unsmear.DoubtWarning, match="taken for noise"):
        lazy.compute(), client.submit(sum, []).result()


def test_a_task_takes_one_thread():
    assert unsmear._dask.on_workers({})["threads"] == 1 and unsmear._dask.on_workers({"threads": 4})["threads"] == 4


def test_a_worker_that_is_killed_in_mid_run_loses_nothing(client, movie):
    mark = Path("killed").resolve()

    def kill_once(block, block_id=None):
        if block_id == (9, 0, 0) and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    before = set(client.run(os.getpid).values())
    lazy = unsmear.denoise(da.from_array(movie, (10, 48, 48)), memory=0)
    found = lazy.map_blocks(kill_once, meta=lazy._meta).compute()
    assert mark.exists() and set(client.run(os.getpid).values()) != before
    np.testing.assert_allclose(found, unsmear.denoise(movie, memory=0), atol=0.01)
