"""What a run's folder says about itself."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from morphogen.data.timelapse import Pixels
from morphogen.errors import require
from morphogen.storage import FORMAT_VERSION, MANIFEST, Manifest, PathLike, read_manifest
from morphogen.synthesis.settings import RECIPES, SIZES, Settings

RUN = "run"


@dataclass(frozen=True, kw_only=True)
class RunManifest(Manifest):
    kind = RUN
    remedy = "Restore the folder from a backup, or train again with another --out."

    started_in_format: int = FORMAT_VERSION  # Stays when the run is migrated and trained further.
    settings: Settings
    recipe_settings: dict[str, Any] = field(default_factory=dict)  # See `Recipe.keep_settings`.
    pixels: Pixels
    timed: bool
    time_span: tuple[float, float] | None  # Of the training data. Version 1 did not record it.
    stage_names: list[str]
    labelled: bool
    frames: int
    data: dict[str, str]  # Digests of the training data's parts.
    trained_on: list[str]  # Marks of every real sequence that it, or what it builds on, saw.
    finished: bool
    steps: int = 0
    seconds: float = 0.0
    completed_minutes: float = 0.0  # The largest budget in minutes that it has finished.
    curves: list[dict[str, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.settings.recipe not in RECIPES or self.settings.size not in SIZES:
            raise ValueError(f"no run is {self.settings.recipe} at {self.settings.size} px")

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        return content | {"started_in_format": 1, "time_span": None}

    @classmethod
    def read(cls, folder: PathLike) -> Self:
        manifest = super().read(folder)
        # Settings have defaults, which must not stand in for what the weights depend on.
        stored = read_manifest(Path(folder), RUN)["settings"]
        for name in ("recipe", "size"):
            require(
                name in stored,
                f"{Path(folder) / MANIFEST} is damaged (it lacks the {name}). {cls.remedy}",
            )
        return manifest
