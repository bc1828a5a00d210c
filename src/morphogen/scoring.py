"""What stage and grade scores share: the confusion matrix, and 95% intervals over groups."""

from collections.abc import Callable

import numpy as np

from morphogen.data.timelapse import Array


def confusion(truth: Array, guess: Array, classes: int) -> Array:
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def group_interval(statistic: Callable[[Array], float], groups: Array) -> list[float] | None:
    """A bootstrap over whole groups. `statistic` gets the rows of one resample."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if len(members) < 3:
        return None
    draws = np.random.default_rng(0).integers(len(members), size=(500, len(members)))
    values = [statistic(np.concatenate([members[i] for i in draw])) for draw in draws]
    return list(map(float, np.quantile(values, [0.025, 0.975])))


def with_interval(value: float, interval: list[float] | None) -> str:
    return f"{value:.3f}" + (f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval else "")
