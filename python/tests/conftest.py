"""What the tests share. They run against the installed wheel."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the wheel's own command, which has to end well."""
    return lambda *arguments: subprocess.run([Path(sys.executable).with_name("unsmear"), *arguments], check=True)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def discs(random):
    """Makes a clean picture of discs, in 0..200."""

    def make(height, width):
        picture, (y, x) = np.full((height, width), 60.0), np.ogrid[:height, :width]
        for _ in range(height * width // 400):
            inside = (y - random.uniform(0, height)) ** 2 + (x - random.uniform(0, width)) ** 2 < random.uniform(9, 200)
            picture[inside] = random.uniform(20, 200)
        return picture

    return make


@pytest.fixture
def molecules(random):
    """Makes a camera's movie of three molecules a frame."""

    def make(count):
        centres = random.uniform(3, 29, (2, count, 3, 1, 1))
        squares = (np.arange(32)[:, None] - centres[0]) ** 2 + (np.arange(32) - centres[1]) ** 2
        return (random.poisson(200 * np.exp(-squares / 3.4).sum(1) + 20) + 100).astype(np.uint16)

    return make


@pytest.fixture
def traces(random):
    spikes = random.random((12, 1500)) < 0.01
    return np.array([np.convolve(own, 0.9 ** np.arange(60))[:1500] for own in spikes]) + random.normal(
        0, 0.1, (12, 1500)
    )
