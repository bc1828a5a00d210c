"""Onsets from the quick stage model, in the page's terms. Importing this loads PyTorch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from morphogen.app.marks import (
    Marks,
    frame_labels,
    pinned_labels,
    starts_in_first_stage,
    without_stage_before,
)
from morphogen.data.timelapse import Array, Dataset
from morphogen.staging.cohorts import cohorts_of
from morphogen.staging.features import Features
from morphogen.staging.quick import quick_fit
from morphogen.staging.stager import Proposal


@dataclass(frozen=True)
class Guess:
    """Each stage's first frame, or None for one that is skipped or not reached."""

    frames: Sequence[int | None]
    uncertainty: float


class QuickModel:
    """Fitted on the `marked` sequences, helped by the others that have `features`."""

    def __init__(
        self,
        dataset: Dataset,
        features: Mapping[int, Features],
        marked: Mapping[int, Marks],
        nuisance: Tensor | None,
    ) -> None:
        self.dataset = dataset
        self.features = features
        examples = list(marked.values())
        self.count = len(examples[0])
        self.starts_in_first = starts_in_first_stage(examples)
        self.marks_first = any(marks[0] and marks[0].frame is not None for marks in examples)
        labels = [
            self._own(frame_labels(marked[index], len(one))) if index in marked else None
            for index, one in features.items()
        ]
        stages = self.count + (not self.starts_in_first)
        groups = dataset.groups[list(features)]
        self.stager = quick_fit(list(features.values()), labels, stages, groups, nuisance)

    def guess_all(self) -> dict[int, Guess]:
        cohorts = cohorts_of(self.dataset.subset(self.features))
        proposals = self.stager.propose(list(self.features.values()), cohorts=cohorts)
        return dict(zip(self.features, map(self._guess, proposals), strict=True))

    def following(self, index: int, marks: Marks, shown: Guess) -> Guess:
        """`shown`, after a correction. Earlier onsets may have been checked, so they stay put."""
        placed = {k: mark.frame for k, mark in enumerate(marks) if mark}
        if all(shown.frames[stage] == frame for stage, frame in placed.items()):
            return shown
        features = self.features[index]
        known = self._own(pinned_labels(marks, len(features)))
        fresh = self._guess(self.stager.propose([features], [known])[0]).frames
        last = max(placed)
        for frames in ([*shown.frames[:last], *fresh[last:]], fresh):
            frames = [placed.get(stage, frame) for stage, frame in enumerate(frames)]
            reached = [frame for frame in frames if frame is not None]
            if reached == sorted(reached):
                return Guess(frames, shown.uncertainty)
        return Guess([placed.get(stage) for stage in range(self.count)], shown.uncertainty)

    def _own(self, labels: Array) -> Array:
        return without_stage_before(labels) if self.starts_in_first else labels

    def _guess(self, proposal: Proposal) -> Guess:
        stages = proposal.stages + self.starts_in_first
        frames = [
            int((stages < stage).sum()) if stage in stages else None
            for stage in range(1, self.count + 1)
        ]
        if self.starts_in_first and not self.marks_first:
            frames[0] = None  # This user leaves the starting stage unmarked.
        return Guess(frames, proposal.uncertainty)
