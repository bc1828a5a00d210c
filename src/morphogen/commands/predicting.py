"""What `stage predict` and `grade predict` share."""

import os
from pathlib import Path

from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.timelapse import Dataset
from morphogen.errors import require
from morphogen.grading.manifest import GradeManifest
from morphogen.staging.intensity import is_off_scale
from morphogen.staging.manifest import StageManifest
from morphogen.storage import PathLike

_LABEL_TABLES = ("frames.csv", "sequences.csv", "onsets.csv")


def require_no_label_table(out: PathLike | None, data: Data) -> None:
    """Refuse to write predictions where the data's own labels belong."""
    if out is None or not isinstance(data, str | os.PathLike):
        return
    path = Path(out)
    require(
        path.name.casefold() not in _LABEL_TABLES or path.parent.resolve() != Path(data).resolve(),
        f"{path} is where the data's own labels belong, not predictions. Choose another --out.",
    )


def load_for(model: StageManifest | GradeManifest, data: Data, read: ReadOptions | None) -> Dataset:
    """The data at the model's size, and on its intensity scale unless that would clip it away."""
    dataset = load(data, model.size, read, model.pixels)
    if model.level and is_off_scale(dataset, model.pixels, model.level):
        return load(data, model.size, read)
    return dataset
