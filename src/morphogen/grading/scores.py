"""Agreement between grades, as positions on their scale."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.scoring import (
    calibration_error,
    confusion,
    group_interval,
    matrix_lines,
    with_interval,
)


def accuracy(matrix: Array) -> float:
    return float(matrix.trace() / matrix.sum())


def balanced_accuracy(matrix: Array) -> float:
    present = matrix.sum(1) > 0
    return float((matrix.diagonal()[present] / matrix.sum(1)[present]).mean())


def quadratic_kappa(matrix: Array) -> float:
    positions = np.arange(len(matrix))
    costs = (positions[:, None] - positions) ** 2
    by_chance = (costs * np.outer(matrix.sum(1), matrix.sum(0))).sum() / matrix.sum()
    return float(1 - (costs * matrix).sum() / by_chance) if by_chance else 0.0


_MEASURES = (accuracy, quadratic_kappa, balanced_accuracy)


def grade_scores(truth: Array, chances: Array, groups: Array) -> dict[str, Any]:
    """One column's part of scores.json, from each sequence's chances of each grade."""
    classes = chances.shape[1]
    guess = chances.argmax(1)

    def on_rows(measure: Callable[[Array], float], rows: Array) -> float:
        return measure(confusion(truth[rows], guess[rows], classes))

    matrix = confusion(truth, guess, classes)
    scores: dict[str, Any] = {"sequences": len(truth), "groups": len(set(groups))}
    for measure in _MEASURES:
        scores[measure.__name__] = measure(matrix)
        scores[f"{measure.__name__}_interval"] = group_interval(partial(on_rows, measure), groups)
    scores["calibration_error"] = calibration_error(chances.max(1), guess == truth)
    scores["commonest_grade_accuracy"] = float(matrix.sum(1).max() / matrix.sum())
    scores["confusion"] = matrix.tolist()
    return scores


def score_lines(scores: dict[str, Any], names: Sequence[str]) -> list[str]:
    kind = "synthetic sequences" if scores["synthetic"] else "sequences"
    lines = [f"Cross-validated over {scores['groups']} groups ({scores['sequences']} {kind}):"]
    for measure in _MEASURES:
        name = measure.__name__
        value = with_interval(scores[name], scores[f"{name}_interval"])
        lines.append(f"  {name.replace('_', ' ')} {value}")
    lines.append(f"  calibration error {scores['calibration_error']:.3f}")
    lines.append(f"  always guessing the commonest grade: {scores['commonest_grade_accuracy']:.3f}")
    return lines + matrix_lines(scores["confusion"], names)
