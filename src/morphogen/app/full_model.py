"""The page's last step: train the full stage model, and stage the sequences that are left."""

import itertools
import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from morphogen.app.labels import PENDING, PREDICTED, Labels
from morphogen.app.marks import (
    frame_labels,
    is_started,
    starts_in_first_stage,
    without_stage_before,
)
from morphogen.data.tables import Onset, OnsetTable, write_onsets
from morphogen.data.timelapse import Dataset
from morphogen.errors import MorphogenError, require
from morphogen.storage import Manifest, is_written, output_folder

if TYPE_CHECKING:
    from morphogen.staging.staged import Staged

TABLE = "all-onsets.csv"
TIMELINE = "stages-timeline.png"
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class StagingManifest(Manifest):
    """Its presence also keeps the folder from being read as part of DATA."""

    kind = "staged experiment"


@dataclass(frozen=True)
class Progress:
    step: Literal["idle", "training", "staging", "done", "failed"] = "idle"
    folder: str = ""
    labelled: int = 0
    staged: int = 0
    blank: Sequence[str] = field(default_factory=list)  # Unlike the labelled sequences.
    accuracy: float | None = None  # Of frames, cross-validated.
    error: str = ""


class FullModel:
    """Works in a thread, and writes each result to a new folder in `parent`."""

    def __init__(self, parent: Path, device: str) -> None:
        self.progress = Progress()
        self._parent = parent
        self._device = device
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @property
    def is_running(self) -> bool:
        return self.progress.step in ("training", "staging")

    def start(self, labels: Labels) -> None:
        """Raises MorphogenError if no onset is marked."""
        with self._lock:
            if self.is_running:
                return
            dataset = labelled_dataset(labels)
            self.progress = Progress("training", labelled=sum(any(s.stages) for s in dataset))
            self._thread = threading.Thread(target=self._run, args=(labels, dataset), daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _run(self, labels: Labels, dataset: Dataset) -> None:
        try:
            self._train_and_stage(labels, dataset)
        except Exception as error:  # The page shows it, and labelling goes on.
            expected = isinstance(error, MorphogenError | OSError)
            log.warning("Training failed: %s", error, exc_info=not expected)
            self.progress = Progress("failed", error=str(error))

    def _train_and_stage(self, labels: Labels, dataset: Dataset) -> None:
        from morphogen.commands import stage

        places = (self._parent / f"staged-{number}" for number in itertools.count(1))
        out = next(place for place in places if not is_written(place))
        with output_folder(out) as folder:
            scores = stage.train(dataset, folder / "model", device=self._device)
            self.progress = replace(self.progress, step="staging")
            staged = stage.predict(
                folder / "model", dataset, folder / "stages.csv", device=self._device
            )
            write_onsets(folder / TABLE, combined_table(labels, staged))
            StagingManifest().write(folder)
        log.info("The model and the onsets of all sequences are in %s.", out)
        rest = [one for one in staged if not any(one.sequence.stages)]
        blank = [one.sequence.name for one in rest if not one.onsets]
        done = replace(self.progress, step="done", folder=str(out), accuracy=scores.get("accuracy"))
        self.progress = replace(done, staged=len(rest) - len(blank), blank=blank)


def labelled_dataset(labels: Labels) -> Dataset:
    """The sequences that are not excluded, with the stages that their marks give."""
    dataset = labels.dataset
    dataset = dataset.subset(i for i, s in enumerate(dataset) if not labels.is_excluded(s))
    marked = {s.name: labels.marks(s) for s in dataset if is_started(labels.marks(s))}
    require(
        any(mark and mark.frame for marks in marked.values() for mark in marks),
        "Mark the onsets of one sequence first.",
    )
    starts_in_first = starts_in_first_stage(list(marked.values()))
    names = [*([] if starts_in_first else [f"before {labels.stages[0]}"]), *labels.stages]
    texts = np.array([*names, ""])  # UNLABELLED is the last.
    sequences = []
    for sequence in dataset:
        stages = [""] * len(sequence)
        if sequence.name in marked:
            own = frame_labels(marked[sequence.name], len(sequence))
            stages = texts[without_stage_before(own) if starts_in_first else own].tolist()
        sequences.append(replace(sequence, stages=stages))
    return replace(dataset, sequences=sequences, stage_names=names)


def combined_table(labels: Labels, staged: Sequence["Staged"]) -> OnsetTable:
    """Every sequence's onsets: the user's where they are marked, and else the model's."""
    answers = {one.sequence.name: one for one in staged}
    rows = []
    for sequence in labels.dataset:
        grade = labels.grade(sequence)
        facts = Onset(
            sequence.name,
            exclude=labels.is_excluded(sequence),
            grades={labels.grade_column: grade} if grade else {},
            group=sequence.group,
            conditions=sequence.conditions,
        )
        answer = answers.get(sequence.name)
        names = answer.names if answer and answer.onsets else []
        own = []
        for stage, mark in zip(labels.stages, labels.marks(sequence), strict=True):
            frame = names.index(stage) if stage in names else None
            origin = PREDICTED if names else PENDING
            if mark:
                frame = mark.frame
                origin = mark.origin
            onset = math.nan if frame is None else float(sequence.times[frame])
            grades = facts.grades if origin != PREDICTED else {}
            own.append(replace(facts, stage=stage, onset=onset, origin=origin, grades=grades))
        if grade and all(row.origin == PREDICTED for row in own):
            own.insert(0, facts)  # The grade is the user's, and no prediction.
        rows += own
    return OnsetTable(labels.dataset.time_unit, rows)
