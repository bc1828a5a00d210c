"""DATA as a torch.utils.data.Dataset."""

from typing import Any

import torch
from torch.utils.data import Dataset

from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.timelapse import evenly


class TimeLapseDataset(Dataset[dict[str, Any]]):
    """An item for each sequence. With `frames`, that many are taken evenly, so items batch."""

    def __init__(
        self,
        data: Data,
        size: int | None = None,
        frames: int | None = None,
        read: ReadOptions | None = None,
    ) -> None:
        self.data, self.frames = load(data, size, read), frames

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sequence = self.data[index]
        chosen = evenly(len(sequence), self.frames or len(sequence))
        return {
            "frames": torch.from_numpy(sequence.frames[chosen]).permute(0, 3, 1, 2) / 255,
            "times": torch.from_numpy(sequence.times[chosen]),
            "stages": torch.from_numpy(self.data.labels[index][chosen]),
            "name": sequence.name,
            "group": sequence.group,
            "grades": {title: sequence.grades.get(title, "") for title in self.data.grade_columns},
        }
