"""What is judged, and what the judging finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from morphogen.data.timelapse import Array, Dataset
from morphogen.evaluation.features import Clips
from morphogen.evaluation.resampling import Estimate
from morphogen.evaluation.stages import StageJudge
from morphogen.synthesis.copy_check import CopyCheck
from morphogen.synthesis.run import Run


@dataclass(frozen=True)
class Training:
    """What a run knows of its own training."""

    copies: CopyCheck  # Its record of its training sequences.
    curves: Sequence[dict[str, float]]
    finished: bool

    @classmethod
    def of(cls, run: Run) -> "Training":
        return cls(run.copies, run.manifest.curves, run.manifest.finished)


@dataclass(frozen=True)
class Candidate:
    name: str
    dataset: Dataset
    training: Training | None = None  # Only a run has it.


@dataclass
class Result:
    """The findings on one candidate."""

    candidate: Candidate
    clips: Clips
    generated: dict[str, Estimate] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # As in `Judgement`, for it alone.
    kept: dict[str, Estimate] = field(default_factory=dict)  # Each trait's lasting, over the real.
    stages: Array | None = None
    per_sequence: dict[str, list[Any]] = field(default_factory=dict)


@dataclass
class Judgement:
    real: Clips
    whole_real: Dataset
    stage_names: Sequence[str]
    labelled: bool
    results: list[Result]
    baseline: dict[str, Estimate] = field(default_factory=dict)  # What real data scores.
    missing: dict[str, str] = field(default_factory=dict)  # Why a measure has no number.
    notes: list[str] = field(default_factory=list)
    judge: StageJudge | None = None
