"""What the package takes, and how it behaves in an interpreter."""

import _thread
import multiprocessing
import threading
import time
import tracemalloc

import h5py
import numpy as np
import pytest
import xarray
from PIL import Image

import unsmear
from unsmear import _calls, _core

VALUES = np.arange(120).reshape(4, 5, 6)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", "<i4", ">i8", "f2", ">f4", "f8", "longdouble"])
def test_any_type_and_layout_holds_the_same_values(dtype):
    values = VALUES.astype(dtype)
    unaligned = np.frombuffer(b"x" + values.tobytes(), dtype, offset=1).reshape(values.shape)
    for array in (
        values,
        np.asfortranarray(values),
        values[::-1, ::2].T,
        np.broadcast_to(values[0], (3, 5, 6)),
        unaligned,
    ):
        np.testing.assert_array_equal(unsmear.denoise(array, sigma=0), array.astype(np.float32))


def test_masked_values_are_missing():
    masked = np.ma.masked_equal(VALUES, 7)
    for array in (masked, list(masked)):
        np.testing.assert_array_equal(unsmear.denoise(array, sigma=0), np.where(VALUES == 7, np.nan, VALUES))


def test_labels_say_how_an_array_is_read():
    named = xarray.DataArray(VALUES, dims=("y", "x", "time"))
    assert "(YXT)" in unsmear.denoise(named, sigma=0, full_output=True).report["read_as"]
    assert hasattr(unsmear.denoise(named.chunk(), sigma=0), "dask")
    indexed = Image.fromarray(VALUES[..., :3].astype(np.uint8)).quantize(8)
    np.testing.assert_array_equal(unsmear.denoise(indexed, sigma=0), indexed.convert("RGB"))


def test_large_arrays_are_read_in_parts():
    with h5py.File("movie.h5", "w") as file:
        stored = file.create_dataset("movie", (400, 256, 256), np.uint16, fillvalue=3, chunks=(10, 256, 256))
        mapped = np.memmap("movie.raw", ">u2", "w+", shape=stored.shape)
        for array, value in ((stored, 3), (mapped, 0), (mapped[:, ::-1], 0)):
            tracemalloc.start()
            assert unsmear.denoise(array, sigma=0).max() == value
            assert tracemalloc.get_traced_memory()[1] < mapped.nbytes / 2
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("array", "keywords", "words"),
    [
        (np.zeros((0, 8, 8)), {}, "at least one value"),
        (np.zeros((8, 8), complex), {}, "real numbers"),
        (np.full((8, 8), np.inf), {}, r"\[0, 0\]"),
        (np.full((8, 8), np.inf).T, {}, r"\[0, 0\]"),
        (VALUES, {"axes": "YX"}, "one letter per axis"),
        (VALUES, {"kind": "bursts"}, "`kind`.*`burst`"),
        (VALUES, {"size": -1}, "`size`.*whole number"),
        (VALUES, {"gain": np.nan}, "`gain`"),
        (VALUES, {"mu": 0.1}, '`mu` would be ignored.*`method="mgd"`'),
        (VALUES, {"psf": np.ones((3, 3)), "common": np.ones(3)}, "`common` would be ignored"),
        (VALUES, {"psf": "widefield"}, "`na`"),
        (VALUES, {"dataset": "movie"}, "`dataset`"),
    ],
)
def test_bad_input_is_a_value_error_in_keywords(array, keywords, words):
    with pytest.raises(ValueError, match=words) as raised:
        unsmear.deconvolve(array, **keywords)
    assert "--" not in str(raised.value)


def test_other_mistakes_have_python_s_own_errors():
    with pytest.raises(FileNotFoundError, match=r"absent\.tif"):
        unsmear.denoise("absent.tif")
    with pytest.raises(TypeError, match="sigmas"):
        unsmear.denoise(VALUES, sigmas=1)

    class Broken:
        shape, dtype = (8, 8), np.dtype("f4")

        def __getitem__(self, _):
            raise KeyError("its own")

    with pytest.raises(KeyError, match="its own"):
        unsmear.denoise(Broken())


def test_a_doubt_is_a_warning_from_the_caller_s_line(random):
    with pytest.warns(unsmear.DoubtWarning, match="`psf`") as seen:
        result = unsmear.deconvolve(random.normal(size=(50, 32, 32)))
    assert (seen[0].filename, str(seen[0].message)) == (__file__, result.reason) and result.verdict != "recovered"


def test_a_panic_is_an_exception():
    """No plan has such a piece."""
    block = unsmear._arrays.given(VALUES)
    plan = _calls.call(_core.denoise, block, None, None, keywords={"lazy": True})["plan"]
    with pytest.raises(RuntimeError, match="fault"):
        _calls.call(_core.piece, plan, [9, 9, 9], block, keywords={})


def test_another_thread_runs_and_can_interrupt_long_work_which_shows_its_progress(discs, random, capsys, monkeypatch):
    monkeypatch.setattr(_calls, "PATIENCE", 0)
    picture, said = np.tile(discs(256, 256) + random.normal(0, 9, (256, 256)), (32, 32)), []

    def interrupt():
        while "denoising" not in "".join(said):
            time.sleep(0.01)
            said.append(capsys.readouterr().err)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        unsmear.denoise(picture)
    assert "100%" not in "".join(said) + capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_works(discs, random):
    noisy = discs(64, 64) + random.normal(0, 9, (64, 64))
    here = unsmear.denoise(noisy)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(unsmear.denoise, [noisy]).get(120), here)
