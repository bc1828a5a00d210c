"""A grade model: one feature extractor, and a calibrated head for each grade column."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array, Dataset, Pixels
from morphogen.grading.cnn_lstm import CnnLstmGrader
from morphogen.grading.fast import FastGrader
from morphogen.grading.selection import Selection
from morphogen.staging.probe import features_of
from morphogen.storage import PathLike, read_manifest
from morphogen.training.checkpoint import WEIGHTS, load_tensors
from morphogen.training.device import Runtime, choose_runtime

GRADE_MODEL = "grade model"
GRADERS: dict[str, type[FastGrader | CnnLstmGrader]] = {
    "fast": FastGrader,
    "cnn-lstm": CnnLstmGrader,
}


@dataclass
class Graded:
    """One sequence's result, by grade column. Without one, `note` says why."""

    sequence: str
    group: str = ""
    frames: Array | None = None
    grades: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, dict[str, float]] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)  # Within its group; 1 is the best.
    note: str = ""


class GradeModel(nn.Module):
    """`description` has settings, size, pixels, selection, feature_shape and columns."""

    def __init__(self, description: dict[str, Any], runtime: Runtime, pretrained: bool) -> None:
        super().__init__()
        self.description, self.runtime = description, runtime
        self.size, self.pixels = int(description["size"]), Pixels(**description["pixels"])
        self.selection = Selection(**description["selection"])
        self.grader = GRADERS[description["settings"]["recipe"]](description["settings"])
        self.extractor = runtime.place(self.grader.extractor(pretrained))
        self.heads = nn.ModuleList()

    @classmethod
    def load(cls, folder: PathLike, device: str = "auto") -> "GradeModel":
        description = read_manifest(Path(folder), GRADE_MODEL)
        model = cls(description, choose_runtime(device), False)
        for column in description["columns"].values():
            model.heads.append(
                model.grader.head(description["feature_shape"], len(column["grades"]))
            )
        model.load_state_dict(load_tensors(Path(folder) / WEIGHTS)[0])
        return model

    def features(self, dataset: Dataset, rows: dict[int, Array]) -> Tensor:
        """(sequences, frames, features), computed once."""
        stacked = np.stack(list(rows.values()))
        flat = features_of(self.extractor, dataset, stacked.ravel(), self.runtime)
        return flat.cpu().unflatten(0, stacked.shape)

    @torch.no_grad()
    def grade(self, dataset: Dataset) -> list[Graded]:
        rows, reasons = self.selection.rows(dataset)
        results = [Graded(s.name, s.group, note=reasons.get(i, "")) for i, s in enumerate(dataset)]
        for index, own in rows.items():
            results[index].frames = dataset.take(own)
        features = self.features(dataset, rows) if rows else None
        for head, (title, column) in zip(
            self.heads, self.description["columns"].items(), strict=True
        ):
            if features is None:
                break
            chances = (head(features) / column["temperature"]).softmax(1).numpy()
            indices, filled = np.array(list(rows)), dict[int, int]()
            # Grades are best first, so the lowest expected position ranks first.
            for place in np.argsort(chances @ np.arange(chances.shape[1]), kind="stable"):
                result, group = results[indices[place]], dataset.groups[indices[place]]
                result.grades[title] = column["grades"][chances[place].argmax()]
                result.probabilities[title] = dict(
                    zip(column["grades"], chances[place].tolist(), strict=True)
                )
                result.ranks[title] = filled[group] = filled.get(group, 0) + 1
        named = {sequence.name for sequence in dataset}
        lost = {
            name: reason for _, name, reason in dataset.unreadable if name and name not in named
        }
        return results + [Graded(name, note=reason) for name, reason in lost.items()]
