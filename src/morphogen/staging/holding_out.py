"""Scores on groups that a stage model never learnt from."""

from typing import Any

import numpy as np

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import require
from morphogen.staging.accuracy import stage_scores
from morphogen.staging.fitting import FOLDS, Training
from morphogen.staging.labels import labelled_sequences
from morphogen.staging.model import StageModel


def held_out(dataset: Dataset, known: Array, fold: int | None) -> Array:
    """A fifth of the labelled groups, chosen among those that the extra data knows nothing of."""
    labelled = labelled_sequences(dataset)
    count = len(set(dataset.groups[labelled]))
    free = dataset.groups[labelled[~known[labelled]]]
    if fold is None or count < 2 or not len(free):
        return np.zeros(len(dataset), bool)
    require(
        fold < count, f"The data has {count} labelled groups, so --fold takes 0 to {count - 1}."
    )
    folds = max(1, round(FOLDS * len(set(free)) / count))
    return np.isin(dataset.groups, free[fold_numbers(free, folds) == fold % folds])


def cross_validated(training: Training, known: Array) -> dict[str, Any]:
    """Scores over the groups that neither extra data nor a model to start from knows."""
    measurable = ~known & ~training.inherited()
    indices = training.labelled[measurable[training.labelled]]
    if len(set(training.data.groups[training.labelled])) < 2 or not len(indices):
        return {"held_out": False}
    staged = training.cross_validate(measurable)
    return {"held_out": True} | stage_scores(training.data.subset(indices), staged)


def scores_on(model: StageModel, start: StageModel | None, held: Dataset) -> dict[str, Any]:
    """Scores on the `held` sequences, less those that the model `start` trained on."""
    unseen = held.subset(labelled_sequences(held))
    if start and len(unseen):
        unseen = unseen.subset(i for i, one in enumerate(start.stage(unseen)) if not one.trained_on)
    if not len(unseen):
        return {"held_out": False}
    return {"held_out": True} | stage_scores(unseen, model.stage(unseen, answer_all=True))
