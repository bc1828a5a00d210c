"""Train one grade column's head, and measure it by cross-validation over groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array
from morphogen.grading.model import GradeModel
from morphogen.grading.scores import grade_scores

_FOLDS = 5


@dataclass(frozen=True)
class Examples:
    features: Tensor
    labels: Tensor
    groups: Array
    measurable: Array  # False for extra data, and for real groups that it knows of.


def fit_column(
    model: GradeModel, examples: Examples, classes: int, seed: int
) -> tuple[nn.Module, float, dict[str, Any] | None]:
    """The head trained on everything, its temperature, and scores where groups can be held out."""

    def trained_on(rows: Array) -> nn.Module:
        features, labels = examples.features[rows], examples.labels[rows]
        return model.grader.fit(features, labels, examples.groups[rows], classes, model.runtime)

    measured = np.flatnonzero(examples.measurable)
    everything = np.arange(len(examples.labels))
    if len(set(examples.groups[measured])) < 3:
        return trained_on(everything), 1.0, None
    folds = fold_numbers(examples.groups[measured], _FOLDS, seed)
    logits, truth = torch.zeros(len(measured), classes), examples.labels[measured]
    for fold in set(folds):
        held = measured[folds == fold]
        head = trained_on(np.setdiff1d(everything, held))
        logits[torch.from_numpy(folds == fold)] = head(examples.features[held]).detach()
    # Slight smoothing keeps a perfect record on a few specimens from claiming certainty.
    smoothing, candidates = 1 / (len(truth) + 1), np.geomspace(0.25, 16, 49)
    losses = [F.cross_entropy(logits / t, truth, label_smoothing=smoothing) for t in candidates]
    scores = grade_scores(
        truth.numpy(), logits.argmax(1).numpy(), examples.groups[measured], classes
    )
    return trained_on(everything), float(candidates[np.argmin(losses)]), scores
