"""The jobs that PyTorch, JAX and BM3D can be compared on, timed on their inner loops alone.

Usage: peers.py torch|jax|bm3d, among the speed benchmark's inputs. A JSON object with each job's seconds and loss is
printed. Each job of the first two is written once, against the few calls that differ.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Tensor = Any
Weights = list[Tensor]


class Torch:
    def __init__(self) -> None:
        import torch

        self.xp: Any = torch
        self.array = torch.from_numpy
        self.relu = torch.relu

    def descent(self, loss: Callable[..., Tensor], rates: list[float]) -> Callable[[Weights, list[Tensor]], Weights]:
        """Adam, with one batch for each rate."""

        def run(start: Weights, batches: list[Tensor]) -> Weights:
            weights = [weight.clone().requires_grad_() for weight in start]
            adam = self.xp.optim.Adam(weights, fused=True)
            for rate, batch in zip(rates, batches, strict=True):
                adam.param_groups[0]["lr"] = rate
                adam.zero_grad()
                loss(weights, batch).backward()
                adam.step()
            return [weight.detach() for weight in weights]

        return run

    def gradient(self, loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return lambda point, data: self.xp.autograd.grad(loss(own := point.clone().requires_grad_(), data), own)[0]


class Jax:
    def __init__(self) -> None:
        import jax

        self.jax: Any = jax
        self.xp: Any = jax.numpy
        self.array = jax.numpy.asarray
        self.relu = jax.nn.relu

    def descent(self, loss: Callable[..., Tensor], rates: list[float]) -> Callable[[Weights, list[Tensor]], Weights]:
        """Adam, with one batch for each rate."""

        @self.jax.jit
        def step(weights: Weights, means: Weights, squares: Weights, batch: Tensor, rate: float) -> Any:
            slopes = self.jax.grad(loss)(weights, batch)
            means = [0.9 * old + 0.1 * slope for old, slope in zip(means, slopes, strict=True)]
            squares = [0.999 * old + 0.001 * slope**2 for old, slope in zip(squares, slopes, strict=True)]
            moves = (mean / (square**0.5 + 1e-10) for mean, square in zip(means, squares, strict=True))
            return [weight - rate * move for weight, move in zip(weights, moves, strict=True)], means, squares

        def run(weights: Weights, batches: list[Tensor]) -> Weights:
            means = squares = [self.xp.zeros_like(weight) for weight in weights]
            for count, (rate, batch) in enumerate(zip(rates, batches, strict=True), 1):
                unbiased = rate * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count)
                weights, means, squares = step(weights, means, squares, batch, unbiased)
            return self.jax.block_until_ready(weights)

        return run

    def gradient(self, loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return self.jax.jit(self.jax.grad(loss))


Peer = Torch | Jax


def timed(job: Callable[[], Tensor]) -> tuple[Tensor, float]:
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def half(peer: Peer, weights: Weights, values: Tensor) -> Tensor:
    """An encoder, or a decoder up to its last ReLU."""
    return peer.relu(values @ weights[0]) @ weights[1]


def train(peer: Peer) -> tuple[Weights, dict[str, float]]:
    """The paper's autoencoder: 15 epochs of 256 digits a step, in one cycle of the learning rate."""
    digits, test = (np.load(f"{name}.npy").reshape(-1, 784) for name in ("training", "test"))
    random = np.random.default_rng(0)
    shapes = ((784, 400), (400, 20), (20, 400), (400, 784))
    start = [peer.array(random.normal(0, (3 * shape[0]) ** -0.5, shape).astype("f4")) for shape in shapes]
    batches = [peer.array(batch) for batch in random.permutation(digits)[: 234 * 256].reshape(234, 256, 784)] * 15

    def loss(weights: Weights, batch: Tensor) -> Tensor:
        output = half(peer, weights[2:], half(peer, weights, batch))
        return ((peer.xp.where(batch > 0, output, peer.relu(output)) - batch) ** 2).mean()

    done = [(step + 0.5) / len(batches) for step in range(len(batches))]
    run = peer.descent(loss, [4e-3 * min(share * 10, 1 - share) for share in done])
    weights, seconds = timed(lambda: run(start, batches))
    made = peer.relu(half(peer, weights[2:], half(peer, weights, peer.array(test))))
    return weights, {"seconds": seconds, "loss": float(((made - peer.array(test)) ** 2).mean())}


def denoise(peer: Peer, weights: Weights) -> dict[str, float]:
    """100 steps of Adam from the encoder's guess, 500 digits at a time."""
    parts = [peer.array(part) for part in np.load("digits-5000.npy").reshape(-1, 500, 784)]

    def loss(latents: Weights, noisy: Tensor) -> Tensor:
        return ((peer.relu(half(peer, weights[2:], latents[0])) - noisy) ** 2).sum()

    size = float((half(peer, weights, parts[0]) ** 2).mean()) ** 0.5
    run = peer.descent(loss, [0.05 * size * (1 + math.cos(math.pi * step / 100)) for step in range(100)])
    run([half(peer, weights, parts[0])], [parts[0]] * 100)  # Compiles.
    total, seconds = timed(lambda: sum(loss(run([half(peer, weights, y)], [y] * 100), y) for y in parts))
    return {"seconds": seconds, "loss": float(total) / (len(parts) * 500 * 784)}


def iterate(peer: Peer) -> dict[str, float]:
    """One gradient of the log-cosh loss, 20 frames at a time; the best of five."""
    spectra = np.fft.rfft2(np.load("periodic-1000x128x128.npy"))
    white = (spectra / np.sqrt(np.mean(abs(spectra) ** 2, 0))).astype("c8")
    parts = [peer.array(part) for part in white.reshape(-1, 20, 128, 65)]
    point = peer.array(np.random.default_rng(0).normal(0, 1 / 128, (128, 128)).astype("f4"))

    def loss(inverse: Tensor, part: Tensor) -> Tensor:
        size = abs(peer.xp.fft.irfft2(part * peer.xp.fft.rfft2(inverse)))
        return (size + 0.05 * peer.xp.log1p(peer.xp.exp(-40 * size))).sum()

    gradient = peer.gradient(loss)
    return {"seconds": min(timed(lambda: sum(float(gradient(point, y).sum()) for y in parts))[1] for _ in range(5))}


def block_matching() -> dict[str, float]:
    """It is told the noise's level."""
    import bm3d

    grey, colour = np.load("grey-768x768.npy"), np.load("colour-768x768.npy")
    return {"grey": timed(lambda: bm3d.bm3d(grey, 0.1))[1], "colour": timed(lambda: bm3d.bm3d_rgb(colour, 0.04))[1]}


def main() -> None:
    if sys.argv[1] == "bm3d":
        print(json.dumps(block_matching()))
        return
    peer: Peer = Torch() if sys.argv[1] == "torch" else Jax()
    weights, trained = train(peer)
    print(json.dumps({"train": trained, "denoise": denoise(peer, weights), "iterate": iterate(peer)}))


if __name__ == "__main__":
    main()
