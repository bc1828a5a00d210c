"""What stage and grade scores share: confusion, calibration, and intervals over groups."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_softmax

from morphogen.data.timelapse import Array

_TEMPERATURES = np.geomspace(0.25, 16, 73)
_CONFIDENCE_BINS = 10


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


def best_temperature(logits: Array, truth: Array) -> float:
    """What to divide logits (N, classes) by, so that their chances fit `truth` best."""
    # Slight smoothing keeps a perfect record on a few specimens from claiming certainty.
    smoothing = 1 / (len(truth) + 1)
    classes = logits.shape[1]
    wanted = (1 - smoothing) * np.eye(classes)[truth] + smoothing / classes
    fits = [(wanted * log_softmax(logits / candidate, 1)).sum() for candidate in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmax(fits)])


def calibration_error(confidence: Array, right: Array) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over ten bins."""
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def matrix_lines(confusion: Sequence[Sequence[int]], names: Sequence[str]) -> list[str]:
    width = 2 + max(4, *map(len, names), len(str(np.max(confusion))))
    rows: list[list[object]] = [
        ["", *names],
        *([name, *row] for name, row in zip(names, confusion, strict=True)),
    ]
    lines = ["".join(f"{cell:>{width}}" for cell in row) for row in rows]
    return ["Confusion matrix (rows are labels, columns the model's answers):", *lines]
