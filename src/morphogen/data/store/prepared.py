"""A prepared dataset on disk: a store, its index, and tables for people."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from morphogen.data.options import ReadOptions
from morphogen.data.store.frame_file import map_frames
from morphogen.data.store.index import Index, IndexedSequence
from morphogen.data.store.records import DAMAGE, read_record
from morphogen.data.tables import condition_title, grade_title, write_table
from morphogen.data.tables.facts import Facts
from morphogen.data.timelapse import Array, Dataset, Pixels
from morphogen.errors import MorphogenError, require
from morphogen.storage import MANIFEST, Manifest

INDEX = "index.json"
_EDITABLE = (".csv", ".txt", ".png")


@dataclass(frozen=True)
class SourceState:
    """The raw files, and how they were when they were read."""

    path: str
    options: dict[str, Any]  # The fields of ReadOptions.
    reader_version: int
    media: str = ""  # A signature of the files that pixels came from.
    annotations: str = ""  # Likewise, of everything else.
    tables: list[str] = field(default_factory=list)
    outside_files: list[str] = field(default_factory=list)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.options)


@dataclass(frozen=True, kw_only=True)
class PreparedManifest(Manifest):
    kind = "prepared dataset"
    remedy = "Delete the folder, and prepare it again."

    size: int
    pixels: Pixels
    content_digest: str
    store_key: str
    source: SourceState
    origin: dict[str, Any] | None = None  # The manifest of generated data.
    files: dict[str, str] = field(default_factory=dict)  # With a hash if people may edit them.
    # Version 1 kept these here, and not in its index.
    stage_names: list[str] | None = None
    timed: bool = False

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        source = content["source"]
        state = {"path": source["path"], "options": source["options"], "reader_version": 1}
        return content | {"store_key": "", "source": state | {"tables": source["outside_files"]}}


def open_store(
    folder: Path, frames_folder: Path, manifest: PreparedManifest
) -> tuple[Index, Array]:
    """The index in `folder`, and the frames that it describes, mapped.

    Raises:
        MorphogenError: Either is damaged.
    """
    try:
        if manifest.stage_names is None:
            index = read_record(folder / INDEX, Index)
        else:
            index = _index_of_version_1(folder, manifest.stage_names, manifest.timed)
        frames = map_frames(frames_folder)
        count = sum(len(sequence.times) for sequence in index.sequences)
        if frames.shape != (count, manifest.size, manifest.size, manifest.pixels.channels):
            raise ValueError("its frames do not match its index")
    except (*DAMAGE, KeyError, TypeError) as error:
        raise MorphogenError(f"{folder} is damaged ({error}). {manifest.remedy}") from error
    return index, frames


def _index_of_version_1(folder: Path, stage_names: list[str], timed: bool) -> Index:
    stored = json.loads((folder / INDEX).read_bytes())
    times = np.load(folder / "times.npy").tolist()
    sequences = []
    start = 0
    for name, group, grades, split, stages, files in stored["sequences"]:
        own_times = times[start : start + len(files)]
        facts = Facts(group, grades, split=split)
        sequences.append(IndexedSequence(name, own_times, stages, files, facts))
        start += len(files)
    unreadable = msgspec.convert(stored["unreadable"], list[tuple[str, str, str]])
    return Index(sequences, stage_names, timed, stored["notes"], unreadable)


def file_hashes(folder: Path) -> dict[str, str]:
    """Every visible file but the manifest, with a hash for those that people may edit."""
    files = [f for f in folder.iterdir() if f.name != MANIFEST and not f.name.startswith(".")]
    return {
        file.name: sha256(file.read_bytes()).hexdigest() if file.suffix in _EDITABLE else ""
        for file in files
        if file.is_file()
    }


def edited_files(folder: Path, manifest: PreparedManifest) -> list[str]:
    now = file_hashes(folder)
    return [name for name, then in manifest.files.items() if now.get(name, then) != then]


def require_unedited(folder: Path, manifest: PreparedManifest) -> None:
    """The tables only show how files were read. An edit there would otherwise go unheeded."""
    for name in edited_files(folder, manifest):
        require(
            not name.endswith(".csv"),
            f"{folder / name} was edited, but it only shows how the files were read. Move it to "
            "the source folder to use your changes, or delete it.",
        )


def write_tables(dataset: Dataset, folder: Path) -> None:
    write_table(
        folder / "frames.csv",
        ["file", "sequence", dataset.time_column, "stage"],
        (
            (file, s.name, time, stage)
            for s in dataset
            for file, time, stage in zip(s.files, s.times.tolist(), s.stages, strict=True)
        ),
    )
    grades = dataset.grade_columns or ["grade"]
    conditions = dataset.condition_columns
    titles = [*map(grade_title, grades), "split", "frames", *map(condition_title, conditions)]
    rows = []
    for sequence in dataset:
        graded = [sequence.grades.get(title, "") for title in grades]
        kept = [sequence.conditions.get(title, "") for title in conditions]
        rows.append([sequence.name, sequence.group, *graded, sequence.split, len(sequence), *kept])
    write_table(folder / "sequences.csv", ["sequence", "group", *titles], rows)
