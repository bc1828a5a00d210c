"""A prepared dataset on disk: frames.npy, its index, and tables for people."""

import json
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.data.options import ReadOptions
from morphogen.data.tables import grade_title, write_table
from morphogen.data.timelapse import Dataset, Pixels, Source, TimeLapse
from morphogen.errors import MorphogenError, require
from morphogen.storage import MANIFEST, read_manifest, write_manifest

KIND = "prepared dataset"


def save_index(dataset: Dataset, folder: Path, source: dict[str, Any]) -> None:
    index = [[s.name, s.group, s.grades, s.split, list(s.stages), list(s.files)] for s in dataset]
    lists: dict[str, Any] = {
        "sequences": index,
        "notes": dataset.notes,
        "unreadable": dataset.unreadable,
    }
    lists["conditions"] = [s.conditions for s in dataset]
    (folder / "index.json").write_text(json.dumps(lists), encoding="utf-8")
    np.save(folder / "times.npy", np.concatenate([s.times for s in dataset]))
    manifest = {
        "size": dataset.size,
        "pixels": asdict(dataset.pixels),
        "stage_names": dataset.stage_names,
        "timed": dataset.timed,
        "content_digest": dataset.content_digest,
        "origin": dataset.origin,
        "source": source,
    }
    write_manifest(folder, KIND, manifest)


def open_prepared(folder: Path) -> Dataset:
    manifest = read_manifest(folder, KIND)
    try:
        index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
        store = np.asarray(np.load(folder / "frames.npy", mmap_mode="r"))
        times = np.load(folder / "times.npy")
    except (OSError, ValueError, EOFError) as error:
        raise MorphogenError(f"{folder} is damaged ({error}). Prepare it again.") from error
    ends = np.cumsum([len(files) for *_, files in index["sequences"]])
    starts = np.concatenate([[0], ends[:-1]])
    sequences = [
        TimeLapse(name, store[a:b], times[a:b], stages, group, grades, files, split)
        for (name, group, grades, split, stages, files), a, b in zip(
            index["sequences"], starts, ends, strict=True
        )
    ]
    for sequence, conditions in zip(sequences, index.get("conditions", []), strict=False):
        sequence.conditions.update(conditions)
    return Dataset(
        sequences,
        store,
        starts,
        Pixels(**manifest["pixels"]),
        manifest["stage_names"],
        manifest["timed"],
        manifest["content_digest"],
        index["notes"],
        index["unreadable"],
        manifest["origin"],
        folder.resolve(),
        Source(Path(manifest["source"]["path"]), ReadOptions(**manifest["source"]["options"])),
    )


def _readable_files(folder: Path) -> dict[str, str]:
    files = (f for f in folder.iterdir() if f.name != MANIFEST and not f.name.startswith("."))
    edited = (".csv", ".txt", ".png")
    return {f.name: sha256(f.read_bytes()).hexdigest() if f.suffix in edited else "" for f in files}


def seal(folder: Path) -> None:
    write_manifest(folder, KIND, read_manifest(folder, KIND) | {"files": _readable_files(folder)})


def require_unedited(folder: Path) -> None:
    """The tables only show how files were read. An edit there would otherwise go unheeded."""
    sealed, now = read_manifest(folder, KIND).get("files", {}), _readable_files(folder)
    for name in ("frames.csv", "sequences.csv"):
        require(
            name not in now or now[name] == sealed.get(name),
            f"{folder / name} was edited, but it only shows how the files were read. Move it to "
            "the source folder to use your changes, or delete it.",
        )


def is_untouched(folder: Path) -> bool:
    """Whether rebuilding the folder would lose nothing of the user's."""
    return bool(
        _readable_files(folder).items() <= read_manifest(folder, KIND).get("files", {}).items()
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
    write_table(
        folder / "sequences.csv",
        ["sequence", "group", *map(grade_title, grades), "split", "frames"],
        (
            (s.name, s.group, *(s.grades.get(g, "") for g in grades), s.split, len(s))
            for s in dataset
        ),
    )
