"""Counter-based random numbers.

Every draw is a hash (the SplitMix64 finaliser) of the seed, the trial, a purpose, an agent's name and
the step. So no result depends on batch size, threads, the rule being run or the order of the agents.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from veridic.arrays import Floats, Ints, Keys
from veridic.compiled import inlined, kernel


@inlined
def derive(key: np.uint64, label: int | np.integer) -> np.uint64:
    """The key of the sub-stream `label` of `key`."""
    x = key + (np.uint64(label) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def uniform(key: np.uint64) -> float:
    """The number that a key stands for, strictly between 0 and 1."""
    return (float(np.int64(key >> np.uint64(12))) + 0.5) * 2.0**-52


@kernel
def _derive_all(keys: Keys, labels: Keys, out: Keys) -> None:
    for row in range(len(keys)):
        for column in range(len(labels)):
            out[row, column] = derive(keys[row], labels[column])


@kernel
def _uniform_all(keys: Keys, out: Floats) -> None:
    for index in range(len(keys)):
        out[index] = uniform(keys[index])


def name_keys(names: Iterable[str]) -> Keys:
    """A key per name."""
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u8").copy()


@cache
def _purpose_key(purpose: str) -> Keys:
    return name_keys([purpose])


def branch(keys: Keys, labels: Ints) -> Keys:
    """Every sub-stream `labels` of every key, with shape `keys.shape + labels.shape`."""
    out = np.empty((keys.size, labels.size), np.uint64)
    _derive_all(keys.flatten(), labels.astype(np.uint64).ravel(), out)
    return out.reshape(keys.shape + labels.shape)


def substream(keys: Keys, purpose: str) -> Keys:
    """The sub-stream of each key that is set aside for `purpose`."""
    return branch(keys, _purpose_key(purpose)).reshape(keys.shape)


def uniforms(keys: Keys) -> Floats:
    """The number that each key stands for."""
    out = np.empty(keys.size)
    _uniform_all(keys.ravel(), out)
    return out.reshape(keys.shape)


class Noise:
    """Random numbers for N rows at once. Each row has its own stream, and each call draws afresh."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys.ravel()
        self._drawn = 0

    def _next(self, count: int) -> Keys:
        self._drawn += count
        return branch(self.keys, np.arange(self._drawn - count, self._drawn))

    def uniform(self, count: int = 1) -> Floats:
        """Uniform draws, strictly between 0 and 1, with shape [N, count]."""
        return uniforms(self._next(count))

    def normal(self, count: int = 1) -> Floats:
        """Standard normal draws with shape [N, count]."""
        return np.sqrt(-2 * np.log(self.uniform(count))) * np.cos(2 * np.pi * self.uniform(count))

    def generators(self) -> Iterator[np.random.Generator]:
        """A NumPy generator per row, for laws with no closed form. Far slower than the other two."""
        return (np.random.default_rng(key) for key in self._next(1).ravel())
