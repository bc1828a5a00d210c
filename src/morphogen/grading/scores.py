"""Agreement between grades, as positions on their scale."""

from typing import Any

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.scoring import confusion, group_interval


def accuracy(matrix: Array) -> float:
    return float(matrix.trace() / matrix.sum())


def balanced_accuracy(matrix: Array) -> float:
    present = matrix.sum(1) > 0
    return float((matrix.diagonal()[present] / matrix.sum(1)[present]).mean())


def quadratic_kappa(matrix: Array) -> float:
    costs = np.subtract.outer(*[np.arange(len(matrix))] * 2) ** 2
    by_chance = (costs * np.outer(matrix.sum(1), matrix.sum(0))).sum() / matrix.sum()
    return float(1 - (costs * matrix).sum() / by_chance) if by_chance else 0.0


def grade_scores(truth: Array, guess: Array, groups: Array, classes: int) -> dict[str, Any]:
    matrix = confusion(truth, guess, classes)
    scores: dict[str, Any] = {"sequences": len(truth), "groups": len(set(groups))}
    for measure in (accuracy, quadratic_kappa, balanced_accuracy):

        def on(rows: Array, measure: Any = measure) -> float:
            return measure(confusion(truth[rows], guess[rows], classes))

        scores[measure.__name__] = measure(matrix)
        scores[f"{measure.__name__}_interval"] = group_interval(on, groups)
    commonest = float(matrix.sum(1).max() / matrix.sum())
    return scores | {"commonest_grade_accuracy": commonest, "confusion": matrix.tolist()}
