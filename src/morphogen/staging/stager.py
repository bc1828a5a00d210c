"""The stage model's trained part, which fits on cached features in a second or two."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import UNLABELLED, Array
from morphogen.errors import require
from morphogen.scoring import best_temperature
from morphogen.staging.cohorts import SMALLEST_COHORT, cohort_window
from morphogen.staging.features import Features
from morphogen.staging.labels import in_order
from morphogen.staging.onsets import Onset, onset_ranges, onsets_of
from morphogen.staging.ordering import Batch, Ordering, Reading, fit_ordering
from morphogen.staging.reading import Basis, Example, FrameReader, fit_reader

_INNER_FOLDS = 4
_BOUNDS = (0.05, 0.95)  # The chances that an onset had come by its earliest and its latest time.
_BATCH_FRAMES = 4000  # Their sums stay in the processor's cache.
_LEAST_CHANCE = 1e-4  # Labels have slips, so no stage is ever ruled out.


@dataclass(frozen=True, eq=False)
class Proposal:
    """One sequence's stages, as positions in the stage names.

    Attributes:
        stages: Each frame's stage. They never fall.
        confidence: The calibrated chance that each of those is right.
        onsets: One for each stage. The bounds hold it with a chance of 90% or more.
        uncertainty: How many frames an onset is expected to be off by, on average.
        logits: (T, stages), from each picture alone.
    """

    stages: Array
    confidence: Array
    onsets: list[Onset]
    uncertainty: float
    logits: Array


def _stage_logits(begun: Tensor) -> Tensor:
    """(T, stages), from the chance (onsets, T) that each onset has come by each frame."""
    at_least = F.pad(F.pad(begun.T, (1, 0), value=1), (0, 1))
    return (-at_least.diff(dim=1)).clamp(min=_LEAST_CHANCE).log()


class Stager(nn.Module):
    """A reader of single frames, the ordering of its readings, and their calibration."""

    temperature: Tensor

    def __init__(self, reader: FrameReader, ordering: Ordering, temperature: float = 1) -> None:
        super().__init__()
        self.reader = reader
        self.ordering = ordering
        self.register_buffer("temperature", torch.tensor(float(temperature)))

    def read(self, features: Features, cohort: Hashable = None) -> Reading:
        return Reading(features.times, features.change, self.reader(features.appearance), cohort)

    def propose(
        self,
        sequences: Sequence[Features],
        known: Sequence[Array | None] | None = None,
        cohorts: Sequence[Hashable] | None = None,
    ) -> list[Proposal]:
        """Stage each sequence.

        Args:
            sequences: Their features.
            known: For each, None or labels that its answer must keep to. They may be partial.
            cohorts: For each, its `cohort_of`. By default all were treated alike.
        """
        cohorts = cohorts or [None] * len(sequences)
        readings = [self.read(*pair) for pair in zip(sequences, cohorts, strict=True)]
        for index, labels in enumerate(known or []):
            if labels is not None:
                ranges = _ranges(labels, self.reader.out_features)
                readings[index] = replace(readings[index], ranges=ranges)
        return self.order(readings)

    def order(self, readings: Sequence[Reading]) -> list[Proposal]:
        """Stage readings. Those of one cohort share what they show about its pace."""
        readings = self._at_their_cohorts_pace(readings)
        proposals = {}
        for indices in _of_like_length([len(reading.times) for reading in readings]):
            batch = Batch.of(self.ordering.schedules, [readings[index] for index in indices])
            for index, chances in zip(indices, self.ordering.posterior(batch), strict=True):
                proposals[index] = self._proposal(readings[index], chances)
        return [proposals[index] for index in range(len(readings))]

    def _at_their_cohorts_pace(self, readings: Sequence[Reading]) -> list[Reading]:
        cohorts = defaultdict(list)
        for index, reading in enumerate(readings):
            cohorts[reading.cohort].append(index)
        paced = list(readings)
        for members in cohorts.values():
            if len(members) < SMALLEST_COHORT:
                continue
            progress = [readings[index].progress for index in members]
            usual = [
                self.ordering.schedules.usual_progress(len(readings[i].times)) for i in members
            ]
            start, span = cohort_window(np.stack(progress), np.stack(usual))
            for index in members:
                paced[index] = replace(readings[index], start=start, span=span)
        return paced

    def _proposal(self, reading: Reading, chances: Tensor) -> Proposal:
        times = reading.times
        cumulative = chances.cumsum(1)[:, : len(times)]
        calibrated = (_stage_logits(cumulative) / self.temperature).softmax(1).numpy()
        begun = cumulative.numpy()
        stages = np.maximum.accumulate((begun > 0.5).sum(0))  # Each onset is at its median.
        doubt = np.stack([(begun < bound).sum(1) for bound in _BOUNDS], 1)
        return Proposal(
            stages,
            calibrated[np.arange(len(times)), stages],
            onsets_of(stages, times, len(begun) + 1, np.vstack([[0, 0], doubt])),
            float(np.minimum(begun, 1 - begun).clip(0).sum(1).mean()),
            reading.logits.numpy(),
        )


def _of_like_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_FRAMES:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _ranges(labels: Array, stages: int) -> Array:
    return onset_ranges(in_order(labels), stages)[1:]


def fit_stager(
    examples: Sequence[Example],
    stages: int,
    nuisance: Tensor | None = None,
    start: FrameReader | None = None,
    seed: int = 0,
) -> Stager:
    """Fit a stager. With two labelled groups or more, it is also tuned and calibrated across them.

    Args:
        examples: Labelled sequences, and any unlabelled ones.
        stages: The number of stages.
        nuisance: Changes of appearance that mean nothing; see `Basis`.
        start: Another model's reader, to depart from no further than the labels demand.
        seed: Deals the groups into folds.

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
            ranges=_ranges(example.labels, stages),
            group=example.group,
        )
        for example, fold in zip(real, folds, strict=True)
    ]
    ordering, tuned = fit_ordering(readings, unseen)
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
        logits.append(_stage_logits(chances.cumsum(1)[:, :length]))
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
    return fit_stager(examples, stages, nuisance)
