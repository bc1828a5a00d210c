"""What a stage model's folder records beside its weights."""

from dataclasses import dataclass, field
from typing import Any

from morphogen.data.timelapse import Pixels
from morphogen.storage import Manifest


@dataclass(frozen=True)
class StageSettings:
    size: int
    symmetry: str
    fold: int | None
    seed: int


@dataclass(frozen=True, kw_only=True)
class StageManifest(Manifest):
    kind = "stage model"
    remedy = "Restore the folder from a backup, or train again with another --out."

    stage_names: list[str]
    size: int
    pixels: Pixels
    longest_hours: float | None  # Of the training recordings, if they had hours.
    # For each stage, how long nearly all specimens took to leave it: in time, and as a share.
    longest_stay: list[float | None]
    longest_share: list[float | None]
    level: float  # See `mean_level`.
    schedules: int
    remembered_frames: int
    version_1: bool = False
    settings: StageSettings | None = None
    data: dict[str, str] = field(default_factory=dict)

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        return content | {"version_1": True, "level": 0, "schedules": 0, "remembered_frames": 0}
