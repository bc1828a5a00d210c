"""What a file says of itself, without its pixels."""

from collections import defaultdict
from dataclasses import dataclass, field
from posixpath import dirname, join

import numpy as np

from morphogen.data.formats import suffixes
from morphogen.data.formats.axes import View
from morphogen.data.formats.files import OpenFiles
from morphogen.data.formats.pictures import taken_at


@dataclass(frozen=True)
class Header:
    """One series of a file, taken as a stack."""

    name: str = ""
    frames: list[int] = field(default_factory=lambda: [0])  # The time points that it holds whole.
    hours: list[float] | None = None  # Of each of those.
    taken: float | None = None  # For a single picture: its time in hours, from any origin.
    guessed: str = ""  # The file's own letter for the axis that is taken as time, if not T.
    planes: int = 1
    is_movie: bool = False
    micrometres: float | None = None
    # For a recording in several files: the first file of each time point, and all of its files.
    frame_files: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    missing_files: list[str] = field(default_factory=list)
    incomplete: int = 0  # Time points that lack a channel.


def read_headers(files: OpenFiles, file: str) -> list[Header]:
    if file.lower().endswith(suffixes.PICTURES):
        return [Header(taken=taken_at(files.root / file))]
    with files.lend(file) as opened:
        count = len(opened.series)
        return [_header(opened.view(number, is_stack=True), file) for number in range(count)]


def _header(view: View, file: str) -> Header:
    series = view.series
    frames = list(range(view.lengths["T"]))
    frame_files = []
    incomplete = 0
    if series.files and view.axes == series.axes:
        by_time: dict[int, dict[int, str]] = defaultdict(dict)
        for (time, _, channel), member in sorted(series.files.items()):
            by_time[time].setdefault(channel, member)
        frames = [time for time, found in by_time.items() if set(view.channels) <= set(found)]
        frame_files = [by_time[time][view.channels[0]] for time in frames]
        incomplete = len(by_time) - len(frames)
    hours = _hours(view, frames)
    folder = dirname(file)
    members = [join(folder, member) for member in dict.fromkeys(series.files.values())]
    is_spread = members != [file]
    return Header(
        name=series.name,
        frames=frames,
        hours=hours if len(frames) > 1 else None,
        taken=hours[0] if hours and len(frames) == 1 else None,
        guessed=view.guessed,
        planes=view.lengths["Z"],
        is_movie=series.is_movie,
        micrometres=series.micrometres,
        frame_files=[join(folder, member) for member in frame_files] if is_spread else [],
        members=members if is_spread else [],
        missing_files=[join(folder, member) for member in series.missing_files],
        incomplete=incomplete,
    )


def _hours(view: View, frames: list[int]) -> list[float] | None:
    """Each frame's own time where all are known and rise; otherwise by the stated interval."""
    stated = view.series.hours(view.planes[0])
    if stated is not None and stated.shape == (view.lengths["T"],):
        own = stated[frames].astype(float)
        if np.isfinite(own).all() and (np.diff(own) > 0).all():
            return own.tolist()
    if view.series.interval and view.series.interval > 0 and len(frames) > 1:
        return (np.array(frames) * view.series.interval).tolist()
    return None
