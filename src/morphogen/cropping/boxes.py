"""A table of the user's boxes or points, shared out among fields, specimens and frames."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphogen.cropping.box_columns import (
    FIELDS,
    FRAMES,
    NAMES,
    TIMES,
    BoxColumns,
    first_of,
    numbers,
    read_box_columns,
)
from morphogen.cropping.marks import Marks
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

_NEAR_A_FRAME = 0.25  # Of the usual interval. A spreadsheet may have rounded the times.


def read_boxes(path: Path, recordings: Sequence[Recording], notes: list[str]) -> list[list[Marks]]:
    """Each recording's marks. What is not used is added to `notes`.

    Raises:
        MorphogenError: The table is malformed, or does not fit the recordings.
    """
    columns = read_box_columns(path)
    table = columns.table
    rows_by_field = defaultdict(list)
    for row, name in enumerate(table.cells(first_of(table, FIELDS))):
        rows_by_field[name].append(row)

    rows_by_recording: list[list[int]] = [[] for _ in recordings]
    unknown = []
    for name, rows in rows_by_field.items():
        only_one = len(rows_by_field) == len(recordings) == 1
        meant = range(len(recordings)) if only_one or not name else named_by(name, recordings)
        for index in meant:
            rows_by_recording[index] += rows
        if not meant:
            unknown.append(name)
    names = ", ".join(recording.name for recording in recordings[:10])
    require(any(rows_by_recording), f"{path} names none of the fields, which are {names}.")
    if unknown:
        notes.append(f"Fields in {path.name} that DATA lacks: {', '.join(unknown)}")

    reading = _Reading(columns, notes)
    marked = [reading.marks(*pair) for pair in zip(recordings, rows_by_recording, strict=True)]
    tracked = any(len(marks.centres) > 1 for field in marked for marks in field)
    require(
        len(recordings) == 1 or "" not in rows_by_field or not tracked,
        f"{path} has places for each frame, but no column 'field' to say in which field.",
    )
    return marked


def named_by(text: str, recordings: Sequence[Recording]) -> list[int]:
    """The one recording that a name stands for, such as B003 for plate_B003; or none."""

    def words(name: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+", name.casefold())
        return f" {' '.join(part.lstrip('0') or '0' for part in parts)} "

    names = [recording.name for recording in recordings]
    if text in names:
        return [names.index(text)]
    wanted = words(text)
    spelled = [words(name) for name in names]
    same = [index for index, name in enumerate(spelled) if name == wanted]
    partly = [index for index, name in enumerate(spelled) if wanted in name or name in wanted]
    found = same or partly
    return found if len(found) == 1 else []


class _Reading:
    def __init__(self, columns: BoxColumns, notes: list[str]) -> None:
        self._columns = columns
        self._table = table = columns.table
        self._notes = notes
        self._name_title = "track id" if columns.from_trackmate else first_of(table, NAMES)
        self._names = table.labels(self._name_title)
        self._frames = numbers(table, first_of(table, FRAMES))
        if not (columns.from_trackmate or np.any(self._frames == 0)):
            self._frames -= 1
        time_title = "" if first_of(table, FRAMES) else first_of(table, TIMES)
        self._times = table.times(time_title).hours if time_title else numbers(table, "")

    def marks(self, recording: Recording, rows: list[int]) -> list[Marks]:
        scale = self._pixels_per_unit(recording)
        frames = dict(zip(rows, self._frames_of(recording, rows).tolist(), strict=True))
        marked = []
        for label, own in self._specimens(rows, frames).items():
            centres = self._columns.centres[own] * scale
            width = float(self._columns.widths[own].max() * scale)
            own_frames = np.array([frames[row] for row in own])
            marked.append(self._marks(label, own, centres, own_frames, width))
            if not ((centres >= 0) & (centres <= recording.shape[1::-1])).all(1).any():
                raise MorphogenError(
                    f"{self._table.where(own[0])}: the place lies outside {recording.name}, "
                    f"which is {recording.shape[1]} x {recording.shape[0]} pixels."
                )
        return marked

    def _specimens(self, rows: list[int], frames: dict[int, float]) -> dict[str, list[int]]:
        moments = {frame for frame in frames.values() if not np.isnan(frame)}
        if not self._name_title and len(moments) > 1:
            require(
                len(moments) == len(rows),
                f"{self._table.path} has places in several frames, but no column 'sequence' or "
                "'track id' to say which belong together.",
            )
            return {"1": rows}
        by_name = defaultdict(list)
        for number, row in enumerate(rows, 1):
            numbered = f"{number:0{len(str(len(rows)))}d}"
            by_name[self._names[row] if self._name_title else numbered].append(row)
        unnamed = by_name.pop("", [])
        if unnamed:
            lines = ", ".join(str(self._table.lines[row]) for row in unnamed)
            self._notes.append(f"Lines without a {self._name_title}, which are not cut: {lines}")
        return by_name

    def _marks(
        self, label: str, rows: list[int], centres: Array, frames: Array, width: float
    ) -> Marks:
        if np.isnan(frames).all() and len(rows) == 1:
            return Marks(label, centres, None, width)
        distinct, which, counts = np.unique(frames, return_inverse=True, return_counts=True)
        if np.isnan(frames).any() or (counts.max() > 1 and not self._columns.from_trackmate):
            repeated = np.isnan(frames) | (counts[which] > 1)
            raise MorphogenError(
                f"{self._table.where(np.array(rows)[repeated][-1])}: {label} has several places. "
                "Give each its own name, or its own time or frame."
            )
        if counts.max() > 1:
            self._notes.append(f"Track {label} splits. It is cut at the middle of its branches.")
        means = np.column_stack([np.bincount(which, x) / counts for x in centres.T])
        return Marks(label, means, distinct.astype(int), width)

    def _frames_of(self, recording: Recording, rows: list[int]) -> Array:
        """Positions among the recording's frames; NaN where a row states none."""
        frames = self._frames[rows]
        wrong = (frames < 0) | (frames >= len(recording)) | (frames % 1 > 0)
        times = self._times[rows]
        if not np.isnan(times).all():
            frames = np.interp(times, recording.times, np.arange(len(recording))).round()
            frames[np.isnan(times)] = np.nan
            interval = np.median(np.diff(recording.times)) if len(recording) > 1 else 1
            nearest = recording.times[np.nan_to_num(frames).astype(int)]
            wrong = np.abs(nearest - times) > _NEAR_A_FRAME * interval
        if wrong.any():
            raise MorphogenError(
                f"{self._table.where(rows[wrong.argmax()])}: {recording.name} has no such frame. "
                f"It has {len(recording)}, at times from {recording.times[0]:g} to "
                f"{recording.times[-1]:g}."
            )
        return np.asarray(frames)

    def _pixels_per_unit(self, recording: Recording) -> float:
        if self._columns.unit == "pixels":
            return 1.0
        if recording.micrometres:
            return 1 / recording.micrometres
        require(
            self._columns.unit == "calibrated",
            f"{self._table.path} gives places in microns, but {recording.name} states no pixel "
            "size. Track in pixels, or save the images with their pixel size.",
        )
        return 1.0
