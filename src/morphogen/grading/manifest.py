"""What a grade model's folder records beside its weights."""

from dataclasses import dataclass
from typing import Any, Literal

from morphogen.data.timelapse import Pixels
from morphogen.grading.selection import Selection
from morphogen.storage import Manifest


@dataclass(frozen=True)
class GradeSettings:
    recipe: Literal["fast", "cnn-lstm"]
    seed: int = 0
    # The rest is for cnn-lstm, with the paper's choices as defaults.
    backbone: str = "vgg16.tv_in1k"
    cell: str = "lstm"
    loss: str = "cross-entropy"
    optimizer: str = "adam"
    epochs: int = 15


@dataclass(frozen=True)
class Column:
    grades: list[str]  # Best first.
    temperature: float


@dataclass(frozen=True, kw_only=True)
class GradeManifest(Manifest):
    kind = "grade model"
    remedy = "Restore the folder from a backup, or train again with another --out."

    settings: GradeSettings
    size: int
    pixels: Pixels
    selection: Selection
    feature_shape: tuple[int, int]  # Frames, and features of each.
    columns: dict[str, Column]
    level: float  # See `mean_level`.
    remembered_shape: tuple[int, int] | None  # Of its `Familiarity`, which version 1 lacks.

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        return content | {"level": 0, "remembered_shape": None}
