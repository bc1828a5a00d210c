"""Fit a stager on cached features, in a second or two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import UNLABELLED, Array
from morphogen.errors import require
from morphogen.scoring import best_temperature
from morphogen.staging.features import Features
from morphogen.staging.labels import known_ranges
from morphogen.staging.ordering import Batch, Ordering, Reading, fit_ordering
from morphogen.staging.reading import Basis, Example, FrameReader, fit_reader
from morphogen.staging.stager import Stager, stage_logits

_INNER_FOLDS = 4
_MOST_SCHEDULES = 400
_QUICK_SCHEDULES = 48


def fit_stager(
    examples: Sequence[Example],
    stages: int,
    nuisance: Tensor | None = None,
    start: FrameReader | None = None,
    seed: int = 0,
    most_schedules: int = _MOST_SCHEDULES,
) -> Stager:
    """Fit a stager. With two labelled groups or more, it is also tuned and calibrated across them.

    Args:
        examples: Labelled sequences, and any unlabelled ones.
        stages: The number of stages.
        nuisance: Changes of appearance that mean nothing; see `Basis`.
        start: Another model's reader, to depart from no further than the labels demand.
        seed: Deals the groups into folds.
        most_schedules: Of labelled sequences, to keep. More are better, and slower.

    Raises:
        MorphogenError: There are fewer than 2 stages, or no labels.
    """
    real = [example for example in examples if example.labelled and not example.extra]
    require(real and stages > 1, "The data needs frames labelled with 2 stages or more.")
    start = start or FrameReader(stages)
    basis = Basis(examples, nuisance)
    reader = fit_reader(examples, basis, start)
    groups = np.array([example.group for example in real])
    folds = fold_numbers(groups, _INNER_FOLDS, seed)
    unseen = bool(folds.any())
    readers = [
        fit_reader(real, basis, start, set(groups[folds == fold])) if unseen else reader
        for fold in range(folds.max() + 1)
    ]
    readings = [
        Reading(
            example.features.times,
            example.features.change,
            readers[fold](example.features.appearance),
            ranges=known_ranges(example.labels, stages),
            group=example.group,
        )
        for example, fold in zip(real, folds, strict=True)
    ]
    ordering, tuned = fit_ordering(readings, unseen, most_schedules)
    return Stager(reader, ordering, _temperature(ordering, tuned) if tuned else 1)


def _temperature(ordering: Ordering, batch: Batch) -> float:
    """What makes the chances of the frames in a labelled batch come true."""
    lengths = batch.chain.lengths
    anywhere = torch.stack([0 * lengths, lengths], 1)[:, None].expand_as(batch.ranges)
    posterior = ordering.posterior(replace(batch, ranges=anywhere))
    logits, truth = [], []
    for chances, ranges, length in zip(posterior, batch.ranges, lengths, strict=True):
        frames = torch.arange(int(length))[:, None]
        at_most = (ranges[:, 0] <= frames).sum(1)
        at_least = (ranges[:, 1] <= frames).sum(1)
        logits.append(stage_logits(chances.cumsum(1)[:, :length]))
        truth.append(torch.where(at_least == at_most, at_least, UNLABELLED))
    labels = torch.cat(truth)
    known = labels != UNLABELLED
    return best_temperature(torch.cat(logits)[known].numpy(), labels[known].numpy())


def quick_fit(
    features: Sequence[Features],
    labels: Sequence[Array | None],
    stages: int,
    groups: Sequence[int] | Array | None = None,
    nuisance: Tensor | None = None,
) -> Stager:
    """Fit a stager while the user waits.

    Args:
        features: Of the labelled sequences, and of as many unlabelled ones as are at hand.
        labels: For each of those, None or each frame's stage, with UNLABELLED for unknown.
        stages: The number of stages, counting the one that recordings start in.
        groups: A number for each sequence's group. By default each is a group by itself.
        nuisance: From `measure_nuisance`. It makes the stager heed light and orientation less.

    Raises:
        MorphogenError: There are fewer than 2 stages, or no labels.
    """
    numbers = range(len(features)) if groups is None else groups
    examples = [
        Example(one, np.full(len(one), UNLABELLED) if own is None else own, int(group))
        for one, own, group in zip(features, labels, numbers, strict=True)
    ]
    return fit_stager(examples, stages, nuisance, most_schedules=_QUICK_SCHEDULES)
