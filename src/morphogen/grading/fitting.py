"""Train a grade model, and measure each column's head by cross-validation over groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from morphogen.data.splits import fold_numbers
from morphogen.data.summary import warn_of
from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import require
from morphogen.grading.manifest import Column, GradeManifest, GradeSettings
from morphogen.grading.model import GradeModel, Grader, grader_of, sequence_features
from morphogen.grading.scores import grade_scores
from morphogen.grading.selection import Selection, grade_order
from morphogen.scoring import best_temperature
from morphogen.staging.familiarity import Familiarity
from morphogen.staging.intensity import brightness_table, mean_level
from morphogen.training.device import Runtime

_FOLDS = 5
_FEWEST_GROUPS = 3  # To score and calibrate on.
Scores = dict[str, Any]


@dataclass(frozen=True)
class Examples:
    features: Tensor
    labels: Array
    groups: Array
    measurable: Array  # False for extra data, and for real groups that it knows of.


def fit_grade_model(
    datasets: Sequence[Dataset],
    known: Array,
    at: Sequence[float],
    order: Sequence[str],
    settings: GradeSettings,
    runtime: Runtime,
) -> tuple[GradeModel, dict[str, Scores | None]]:
    """A model of the first dataset's grades, and each column's scores if it can have any.

    The other datasets, and the first one's sequences marked `known`, are never scored on.
    """
    real = datasets[0]
    selection = Selection.learn(real, at)
    level = mean_level(real)
    grader = grader_of(settings)
    extractor = runtime.place(grader.extractor(pretrained=True))
    features: list[Tensor] = []
    grades, groups, measurable = [], [], []
    for number, dataset in enumerate(datasets):
        rows = _usable_rows(selection, dataset)
        brightness = brightness_table(dataset, real.pixels, level)
        features += sequence_features(extractor, runtime, dataset, [*rows.values()], brightness)
        grades += [dataset[index].grades for index in rows]
        groups += [dataset.groups[index] + number * len(real) for index in rows]
        measurable += [dataset is real and not known[index] for index in rows]
    stacked = torch.stack(features)
    heads, columns, scores = [], {}, {}
    for title in real.grade_columns:
        have = np.flatnonzero([title in own for own in grades])
        names = grade_order(title, [grades[index][title] for index in have], order)
        labels = np.array([names.index(grades[index][title]) for index in have])
        examples = Examples(stacked[have], labels, np.take(groups, have), np.take(measurable, have))
        head, temperature, scores[title] = fit_column(grader, examples, len(names), runtime)
        heads.append(head)
        columns[title] = Column(names, temperature)
    familiarity = Familiarity.learn([extractor.gist(own) for own in stacked], np.array(groups))
    manifest = GradeManifest(
        settings=settings,
        size=real.size,
        pixels=real.pixels,
        selection=selection,
        feature_shape=(stacked.shape[1], stacked.shape[2]),
        columns=columns,
        level=level,
        remembered_shape=(familiarity.remembered.shape[0], familiarity.remembered.shape[1]),
    )
    return GradeModel(manifest, runtime, extractor, heads, familiarity), scores


def _usable_rows(selection: Selection, dataset: Dataset) -> dict[int, Array]:
    rows, reasons = selection.rows(dataset)
    left_out = [f"{dataset[index].name} ({reason})" for index, reason in reasons.items()]
    require(len(rows) > 1, f"Too few sequences can be graded. {', '.join(left_out[:1])}")
    warn_of("Sequences left out", left_out)
    return rows


def fit_column(
    grader: Grader, examples: Examples, classes: int, runtime: Runtime
) -> tuple[nn.Module, float, Scores | None]:
    """The head trained on everything, its temperature, and scores where groups can be held out."""

    def trained_on(rows: Array) -> nn.Module:
        labels = torch.from_numpy(examples.labels[rows])
        return grader.fit(examples.features[rows], labels, examples.groups[rows], classes, runtime)

    everything = np.arange(len(examples.labels))
    measured = np.flatnonzero(examples.measurable)
    groups = examples.groups[measured]
    if len(set(groups)) < _FEWEST_GROUPS:
        return trained_on(everything), 1.0, None
    folds = fold_numbers(groups, _FOLDS, grader.settings.seed)
    logits = np.zeros((len(measured), classes))
    for fold in np.unique(folds):
        held = measured[folds == fold]
        head = trained_on(np.setdiff1d(everything, held))
        logits[folds == fold] = head(examples.features[held]).detach().numpy()
    truth = examples.labels[measured]
    temperature = best_temperature(logits, truth)
    scores = grade_scores(truth, softmax(logits / temperature, 1), groups)
    return trained_on(everything), temperature, scores
