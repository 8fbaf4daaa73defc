"""Each job gives what the command gives."""

import doctest
import inspect
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import unsmear

REPOSITORY = Path(__file__).parents[2]


def same(found, name):
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.load(name), atol=1e-4 * np.abs(found).max())


def test_denoising(command, discs, random):
    clean = discs(70, 90)
    np.save("noisy.npy", noisy := (clean + random.normal(0, 8, clean.shape)).clip(0).astype(np.uint8))
    command("denoise", "noisy.npy", "-o", "out.npy")
    same(unsmear.denoise(noisy), "out.npy")
    same(unsmear.denoise(Path("noisy.npy")), "out.npy")
    result = unsmear.denoise(noisy, full_output=True, truth=clean)
    assert result.report["sigma"] == pytest.approx(8, rel=0.15) and result.report["psnr"] > 30


def test_molecules_go_into_a_table(command, molecules):
    np.save("movie.npy", movie := molecules(80))
    command("deconvolve", "movie.npy", "--pixel-size", "100", "--frames", "10:", "--crop", "2:30,:", "-o", "out")
    result = pickle.loads(
        pickle.dumps(unsmear.deconvolve(movie, pixel_size=100, frames=np.s_[10:], crop=np.s_[2:30, :]))
    )
    same(result.sparse, "out/sparse.npy")
    same(result.common, "out/common.npy")
    pd.testing.assert_frame_equal(pd.DataFrame(result.events), pd.read_csv("out/events.csv"), atol=1e-2)
    assert len(result.events) > 150 and result.pictures["events"] == Path("out/events.png").read_bytes()
    assert result._repr_png_() == Path("out/preview.png").read_bytes()


def test_cells_go_into_a_table(command, traces):
    np.save("traces.npy", traces)
    command("deconvolve", "traces.npy", "-o", "out")
    result, table = unsmear.deconvolve(pd.DataFrame(traces.T).astype("Float64")), pd.read_csv("out/cells.csv")
    same(result.sparse.T, "out/sparse.npy")
    assert list(pd.DataFrame(result.cells)) == list(table) and result.events is None
    np.testing.assert_allclose(pd.DataFrame(result.cells)["decay [frames]"], table["decay [frames]"], atol=0.01)


def test_a_burst_and_a_known_blur(command):
    command("simulate", "burst", "--shape", "96", "--count", "4", "--noise", "0.01", "-o", "made")
    frames, kernel = np.load("made/frames.npy"), np.load("made/sparse.npy")[0]
    command("deconvolve", "made/frames.npy", "-o", "burst.npy")
    same(unsmear.deconvolve(frames).restored, "burst.npy")
    np.save("one.npy", frames[0]), np.save("kernel.npy", kernel)
    command("deconvolve", "one.npy", "--psf", "kernel.npy", "-o", "known.npy")
    same(unsmear.deconvolve(frames[0], psf=kernel).restored, "known.npy")


@pytest.mark.filterwarnings("ignore::unsmear.DoubtWarning")
def test_a_z_stack_from_its_optics(molecules):
    np.save("stack.npy", stack := molecules(12))
    flags = "--psf widefield --na 1.2 --wavelength 520 --pixel-size 100 --z-step 300 -o out"
    subprocess.run([sys.executable, "-m", "unsmear", "deconvolve", "stack.npy", *flags.split()], check=False)
    result = unsmear.deconvolve(stack, psf="widefield", na=1.2, wavelength=520, pixel_size=100, z_step=300)
    same(result.restored, "out/restored.npy")
    same(result.psf, "out/psf.npy")


def test_training_and_recovery(command, random):
    np.save("peaks.npy", peaks := np.exp(-(((np.arange(64) - random.uniform(15, 50, (300, 1))) / 5) ** 2)))
    command("train", "peaks.npy", "--latent", "4", "--hidden", "32", "--epochs", "2", "-o", "theirs.safetensors")
    prior = pickle.loads(pickle.dumps(unsmear.train(peaks, latent=4, hidden=32, epochs=2, unfinished="state")))
    prior.save("ours.safetensors")
    assert len(prior.report["curves"]["autoencoder"]) == 2 and not Path("state").exists()
    (
        np.save("matrix.npy", matrix := random.normal(size=(20, 64))),
        np.save("measured.npy", measured := peaks[:9] @ matrix.T),
    )
    command("recover", "measured.npy", "--matrix", "matrix.npy", "--prior", "theirs.safetensors")
    for own in (prior, "ours.safetensors", unsmear.Prior.load("ours.safetensors")):
        same(unsmear.recover(measured, matrix=matrix, prior=own), "recovered.npy")
    assert unsmear.recover(measured, matrix=matrix, prior=prior, full_output=True, latents=True).latents.shape == (9, 4)


@pytest.mark.parametrize("job", [unsmear.denoise, unsmear.deconvolve, unsmear.recover, unsmear.train])
def test_every_flag_is_a_keyword(job):
    usage = subprocess.check_output([sys.executable, "-m", "unsmear", job.__name__, "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, )?--([\w-]+)", usage, re.MULTILINE)}
    parameters = inspect.signature(job).parameters
    keywords = parameters.keys() | parameters["more"].annotation.__args__[0].__annotations__.keys()
    assert len(flags) > 10 and flags - keywords <= {"output", "format", "preview", "json", "help"}


@pytest.mark.parametrize(
    "documented", [unsmear.denoise, unsmear.deconvolve, unsmear.recover, unsmear.train, unsmear.Prior]
)
def test_the_docstrings_examples(documented):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(documented), {}, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 2) == (0, True)


def test_the_manual_s_python(molecules, discs, random):
    """Its blocks run in order, on files of the names that they use."""
    tifffile.imwrite("movie.tif", molecules(60))
    tifffile.imwrite("noisy.tif", (discs(64, 64) + random.normal(0, 5, (64, 64))).astype(np.float32))
    for page in ("README.md", "docs/python.md"):
        blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)
        Path("page.py").write_text("\n".join(blocks))
        assert blocks
        subprocess.run([sys.executable, "-W", "error::UserWarning", "page.py"], check=True)


def test_the_example_draws_its_figure(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["figure.py"])
    shown = runpy.run_path(str(REPOSITORY / "examples/figure.py"))
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG") and shown["result"].verdict == "recovered"
