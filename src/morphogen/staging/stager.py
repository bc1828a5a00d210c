"""The stage model's trained part, which turns features into stages and onsets."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import UNLABELLED, Array
from morphogen.staging.cohorts import MOMENTS, SMALLEST_COHORT, cohort_window
from morphogen.staging.features import Features
from morphogen.staging.labels import known_ranges
from morphogen.staging.onsets import Onset, onsets_of
from morphogen.staging.ordering import Batch, Ordering, Reading
from morphogen.staging.reading import FrameReader
from morphogen.staging.schedules import Schedules

_BOUNDS = (0.05, 0.95)  # The chances that an onset had come by its earliest and its latest time.
_BATCH_CHANCES = 500_000  # Their sums stay in the processor's cache.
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


def stage_logits(begun: Tensor) -> Tensor:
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

    @classmethod
    def empty(cls, stages: int, schedules: int) -> "Stager":
        """One of this size, to load weights into."""
        shares = torch.zeros(schedules, stages - 1)
        progress = torch.zeros(schedules, len(MOMENTS))
        return cls(
            FrameReader(stages), Ordering(Schedules(shares, torch.ones(schedules), progress))
        )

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
                ranges = known_ranges(labels, self.reader.out_features)
                readings[index] = replace(readings[index], ranges=ranges)
        return self.order(readings)

    def order(self, readings: Sequence[Reading]) -> list[Proposal]:
        """Stage readings. Those of one cohort share what they show about its pace."""
        readings = self._at_their_cohorts_pace(readings)
        proposals = {}
        lengths = [len(reading.times) for reading in readings]
        for indices in _of_like_length(lengths, _BATCH_CHANCES // self.ordering.schedules.size):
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
            progress = np.stack([readings[index].progress for index in members])
            lengths = [len(readings[index].times) for index in members]
            window = cohort_window(progress, lengths, self.ordering.schedules)
            for index in members:
                paced[index] = replace(readings[index], window=window)
        return paced

    def _proposal(self, reading: Reading, chances: Tensor) -> Proposal:
        times = reading.times
        cumulative = chances.cumsum(1)[:, : len(times)]
        calibrated = (stage_logits(cumulative) / self.temperature).softmax(1).numpy()
        begun = cumulative.numpy()
        stages = np.maximum.accumulate((begun > 0.5).sum(0))  # Each onset is at its median.
        doubt = np.stack([(begun < bound).sum(1) for bound in _BOUNDS], 1)
        confidence = calibrated[np.arange(len(times)), stages]
        if reading.blank is not None:
            stages[reading.blank] = UNLABELLED
            confidence[reading.blank] = np.nan
        return Proposal(
            stages,
            confidence,
            onsets_of(stages, times, len(begun) + 1, np.vstack([[0, 0], doubt])),
            float(np.minimum(begun, 1 - begun).clip(0).sum(1).mean()),
            reading.logits.numpy(),
        )


def _of_like_length(lengths: Sequence[int], most_frames: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[index] > most_frames:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
