"""JAX's training speed on one core, compiled whole, as the same JSON lines as ../torch/bench.py. It needs Linux.

A step is forward, cross-entropy, backward and plain SGD on 1x28x28 inputs. For a small model, the faster of one step a call
and twenty a call counts. Batch norm keeps no running statistics, which spares JAX a little work.
"""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))

from timing import Case, Way, serve

Weights = list[jax.Array]
SCANNED = 20
# Beside a step that takes longer than this many seconds, the cost of a call is nothing.
SHORT_STEP = 0.005


class Layers:
    """Layers on channels-last images. They take their weights from a list in turn, and draw those that it lacks."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.used = 0

    def take(self, *shape: int, centre: float = 0.0) -> jax.Array:
        if self.used == len(self.weights):
            deviation = np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.05
            self.weights.append(np.random.default_rng(self.used).normal(centre, deviation, shape).astype(np.float32))
        self.used += 1
        return self.weights[self.used - 1]

    def dense(self, x: jax.Array, out: int) -> jax.Array:
        x = x.reshape(len(x), -1)
        return x @ self.take(x.shape[1], out) + self.take(out)

    def conv(self, x: jax.Array, out: int, size: int, stride: int = 1) -> jax.Array:
        weight = self.take(size, size, x.shape[3], out)
        padding = [(size // 2, size // 2)] * 2
        return jax.lax.conv_general_dilated(x, weight, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def affine(self, x: jax.Array) -> jax.Array:
        return x * self.take(x.shape[3], centre=1.0) + self.take(x.shape[3])

    def group_norm(self, x: jax.Array, groups: int) -> jax.Array:
        grouped = x.reshape(len(x), -1, groups, x.shape[3] // groups)
        return self.affine(jax.nn.standardize(grouped, axis=(1, 3)).reshape(x.shape))

    def conv_norm(self, x: jax.Array, out: int, size: int, stride: int = 1) -> jax.Array:
        return self.affine(jax.nn.standardize(self.conv(x, out, size, stride), axis=(0, 1, 2)))


def pool(x: jax.Array) -> jax.Array:
    half = x.shape[1] // 2
    return x[:, : 2 * half, : 2 * half].reshape(len(x), half, 2, half, 2, -1).max((2, 4))


def resnet(layers: Layers, x: jax.Array, depth: int) -> jax.Array:
    stages, repeat = ((64, 128, 256, 512), 2) if depth == 18 else ((16, 32, 64), (depth - 2) // 6)
    x = jax.nn.relu(layers.conv_norm(x, stages[0], 3))
    for channels in stages:
        for _ in range(repeat):
            stride = 1 if channels == x.shape[3] else 2
            y = layers.conv_norm(jax.nn.relu(layers.conv_norm(x, channels, 3, stride)), channels, 3)
            x = jax.nn.relu(y + (x if stride == 1 else layers.conv_norm(x, channels, 1, stride)))
    return x.mean((1, 2))


def logits(name: str, weights: Weights, x: jax.Array) -> jax.Array:
    """The built-in model of that name, as python/starling/_architectures.py defines it."""
    layers = Layers(weights)
    if name == "mlp":
        for _ in range(2):
            x = jax.nn.relu(layers.dense(x, 200))
    elif name == "cnn":
        for _ in range(3):
            x = pool(jax.nn.relu(layers.conv(x, 32, 3) + layers.take(32)))
        x = jax.nn.relu(layers.dense(x, 64))
    elif name == "lenet":
        for channels in (32, 32, 64):
            x = pool(jax.nn.relu(layers.group_norm(layers.conv(x, channels, 5) + layers.take(channels), 2)))
    elif re.fullmatch(r"resnet\d+", name):
        x = resnet(layers, x, int(name.removeprefix("resnet")))
    else:
        raise ValueError(f"the model {name!r} is unknown")
    return layers.dense(x, 10)


def training(update: Callable[[Weights, jax.Array], Weights], initial: Weights, x: jax.Array, samples: int) -> Way:
    compiled = jax.jit(update, donate_argnums=0)  # so that it can change the weights in place
    weights = [jnp.array(weight) for weight in initial]

    def call() -> int:
        nonlocal weights
        weights = jax.block_until_ready(compiled(weights, x))
        return samples

    call()
    return call


def prepare(name: str, batch: int) -> Case:
    batches = np.random.default_rng(0).normal(0, 1, (SCANNED, batch, 28, 28, 1)).astype(np.float32)
    initial: Weights = []
    jax.eval_shape(lambda x: logits(name, initial, x), batches[0])  # this draws them
    rows = np.arange(batch)

    def step(weights: Weights, x: jax.Array) -> Weights:
        gradient = jax.grad(lambda w: -jax.nn.log_softmax(logits(name, w, x))[rows, rows % 10].mean())(weights)
        return [w - 0.01 * g for w, g in zip(weights, gradient, strict=True)]

    def steps(weights: Weights, xs: jax.Array) -> Weights:
        return jax.lax.scan(lambda w, x: (step(w, x), None), weights, xs)[0]

    ways = [training(step, initial, jnp.array(batches[0]), batch)]
    start = time.process_time()
    ways[0]()
    if time.process_time() - start < SHORT_STEP:
        ways.append(training(steps, initial, jnp.array(batches), SCANNED * batch))
    return Case(ways, {"parameters": sum(weight.size for weight in initial)})


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before XLA sizes its thread pool, at its first use
    serve(__doc__, prepare)
