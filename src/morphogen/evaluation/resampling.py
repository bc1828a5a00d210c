"""Every measure beside what real data scores, at the same sample size and with an interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array
from morphogen.evaluation.features import Features

FEWEST_SEQUENCES = 8
_SPLITS = 6
_HALVINGS = 2  # For each split.
_STUDENT = 2.2  # The 95% quantile of t, for that many halves in all.

Compute = Callable[[Features, Features], dict[str, float]]


@dataclass(frozen=True)
class Estimate:
    """A measure with its 95% interval, and the number of sequences that it rests on."""

    value: float
    low: float
    high: float
    sequences: int


def rows(features: Features, chosen: Array) -> Features:
    return {name: values[torch.from_numpy(chosen)] for name, values in features.items()}


def smaller_half(groups: Array) -> int:
    """The size of the smaller side in the least even of the splits that `compare` makes."""
    sides = (np.bincount(fold_numbers(groups, 2, seed), minlength=2) for seed in range(_SPLITS))
    return int(min(side.min() for side in sides))


def compare(
    compute: Compute, sample: Features | None, real: Features, groups: Array, count: int
) -> dict[str, Estimate]:
    """`count` sequences of `sample`, or without one of real data, against other real groups.

    Distances shrink as samples grow, so both get the same count and the same references. The
    interval is a half-sample jackknife: resampling with replacement would inflate them.
    """
    values = []
    halves = []
    rng = np.random.default_rng(0)
    for seed in range(_SPLITS):
        side = fold_numbers(groups, 2, seed) == seed % 2
        reference = rows(real, np.flatnonzero(side))
        pool = rows(real, np.flatnonzero(~side)) if sample is None else sample
        order = rng.permutation(len(next(iter(pool.values()))))
        values.append(compute(rows(pool, order[:count]), reference))
        for _ in range(_HALVINGS):
            half = rng.permutation(order)[: count // 2]
            halves.append(compute(rows(pool, half), reference))
    estimates = {}
    for name in values[0]:
        value = float(np.mean([found[name] for found in values]))
        margin = _STUDENT * float(np.std([found[name] for found in halves], ddof=1))
        estimates[name] = Estimate(value, value - margin, value + margin, count)
    return estimates


def share(hits: Array) -> Estimate:
    """A share of sequences, with Wilson's 95% interval."""
    from scipy.stats import binomtest

    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(float(hits.mean()), float(low), float(high), len(hits))
