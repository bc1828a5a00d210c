"""Micro-Manager's three ways to save: stack files, NDTiff, and single files with metadata.txt."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tifffile
from natsort import natsorted

from morphogen.data.formats.paged import Page, Pages, Position
from morphogen.data.formats.series import Coordinates
from morphogen.data.formats.suffixes import TIFFS, without_suffix
from morphogen.data.times import HOURS_PER_UNIT

_METADATA_TAG = 51123
_NDTIFF_INDEX = "NDTiff.index"
_FRAME_KEY = re.compile(r"FrameKey-(\d+)-(\d+)-(\d+)")  # Time point, channel, plane.
_FILE_NAME = re.compile(r"img_channel(\d+)_position\d+_time(\d+)_z(\d+)")

Record = Mapping[str, Any]


def elapsed_on(pages: Pages, page: Page) -> float | None:
    """The hours since the acquisition began, which Micro-Manager notes on every page."""
    return elapsed_hours(pages.page(page))


def elapsed_hours(page: tifffile.TiffPage) -> float | None:
    record = page.tags.valueof(_METADATA_TAG)
    return _elapsed(record) if isinstance(record, dict) else None


def stack_positions(own_file: str, pages: Pages) -> list[Position]:
    """Every position of the acquisition that a stack file belongs to."""
    acquisitions: list[dict[int, Position]] = [{}]
    own: dict[int, Position] = {}
    for file in _siblings(pages.folder, own_file):
        metadata = _stack_metadata(pages.folder / file)
        # A row is channel, plane, time point, position and offset. Pages lie in that last order.
        rows = [row for row in metadata.get("IndexMap", ()) if row[4]]
        rows = sorted((row.tolist() for row in rows), key=lambda row: row[4])
        known = acquisitions[-1]
        if any(p in known and (t, z, c) in known[p].pages for c, z, t, p, _ in rows):
            acquisitions.append({})  # The same picture twice: these are different recordings.
        for number, (channel, plane, time, place, _) in enumerate(rows):
            if place not in acquisitions[-1]:
                acquisitions[-1][place] = _described(metadata.get("Summary", {}), str(place + 1))
            acquisitions[-1][place].pages[time, plane, channel] = (file, number)
        if file == own_file and rows:
            own = acquisitions[-1]
    return [_with_pixel_size(own[place], pages) for place in sorted(own)]


def _stack_metadata(path: Path) -> Record:
    with path.open("rb") as file:
        try:
            return tifffile.read_micromanager_metadata(file, {"Summary", "IndexMap"})
        except ValueError:
            return {}


def _siblings(folder: Path, own_file: str) -> list[str]:
    """Files such as run_MMStack_Pos0, run_MMStack_Pos0_1 and run_MMStack_Pos1."""

    def acquisition(file: str) -> str:
        return re.sub(r"_MMStack.*|_\d+$", "", without_suffix(file))

    tiffs = (path.name for path in folder.iterdir() if path.suffix.lower() in TIFFS)
    same = [file for file in tiffs if acquisition(file) == acquisition(own_file)]
    return natsorted(same, key=without_suffix)


def ndtiff_positions(own_file: str, pages: Pages) -> list[Position]:
    """From NDTiff.index or, where that was not copied along, from the file's own pages."""
    pictures: list[tuple[Record, Page]] = []
    if (pages.folder / _NDTIFF_INDEX).is_file():
        numbers: dict[str, int] = defaultdict(int)
        entries = tifffile.read_ndtiff_index(pages.folder / _NDTIFF_INDEX)
        for indexed, file, *_ in sorted(entries, key=lambda entry: entry[1:3]):
            pictures.append((indexed, (Path(file).name, numbers[file])))
            numbers[file] += 1
    if own_file not in {file for _, (file, _) in pictures}:
        own = [(own_file, number) for number in range(len(pages.tiff(own_file).pages))]
        pictures = [(pages.page(page).tags[_METADATA_TAG].value["Axes"], page) for page in own]
    ranks = {axis: _ranks(axes.get(axis, 0) for axes, _ in pictures) for axis in ("z", "channel")}
    positions: dict[str, Position] = {}
    for axes, page in pictures:
        others = [str(axes[axis]) for axis in sorted(axes) if axis not in ("time", *ranks)]
        position = positions.setdefault("_".join(others), Position("_".join(others)))
        plane, channel = (ranks[axis][axes.get(axis, 0)] for axis in ranks)
        if (pages.folder / page[0]).is_file():
            position.pages[int(axes.get("time", 0)), plane, channel] = page
        else:
            position.missing_files.add(page[0])
    return [_with_pixel_size(position, pages) for position in positions.values() if position.pages]


def _ranks(values: Iterable[int | str]) -> dict[int | str, int]:
    """Numbers in rising order, and names in the order in which they were acquired."""
    distinct = list(dict.fromkeys(values))
    if all(isinstance(value, int) for value in distinct):
        distinct.sort()
    return {value: rank for rank, value in enumerate(distinct)}


def listed_positions(path: Path) -> list[Position]:
    """The one position that a metadata.txt describes. None, if it is some other program's."""
    text = path.read_text(encoding="utf-8", errors="replace").rstrip(", \r\n")
    if text.count("{") > text.count("}"):
        text += "}"  # An acquisition that was stopped never closes its file.
    try:
        content = json.loads(text)
        summary = content["Summary"]
    except (ValueError, KeyError, TypeError):
        return []
    position = _described(summary, "")
    present = {file.name for file in path.parent.iterdir()}
    for key, record in content.items():
        picture = _listed_picture(key, record, content)
        if picture is None:
            continue
        at, file = picture
        if file not in present:
            position.missing_files.add(file)
            continue
        position.pages[at] = (file, 0)
        position.micrometres = position.micrometres or _pixel_size(record)
        elapsed = _elapsed(record)
        if elapsed is not None:
            position.hours[at] = elapsed
    return [position] if position.pages else []


def _listed_picture(key: str, record: Record, content: Record) -> tuple[Coordinates, str] | None:
    old_key = _FRAME_KEY.fullmatch(key)
    if old_key:
        time, channel, plane = map(int, old_key.groups())
        usual = f"img_{time:09}_{record.get('Channel', '')}_{plane:03}.tif"
        return (time, plane, channel), record.get("FileName", usual).rpartition("/")[2]
    if not key.startswith("Metadata-"):
        return None
    file = key.removeprefix("Metadata-")
    coordinates = content.get(f"Coords-{file}", {})
    for axes in (("FrameIndex", "SliceIndex", "ChannelIndex"), ("time", "z", "channel")):
        if axes[0] in coordinates:
            time, plane, channel = (int(coordinates.get(axis, 0)) for axis in axes)
            return (time, plane, channel), file.rpartition("/")[2]
    named = _FILE_NAME.search(file)
    if not named:
        return None
    channel, time, plane = map(int, named.groups())
    return (time, plane, channel), file.rpartition("/")[2]


def _described(summary: Record, name: str) -> Position:
    interval = float(summary.get("Interval_ms") or 0) * HOURS_PER_UNIT["ms"]
    return Position(name, interval=interval or None, micrometres=_pixel_size(summary))


def _with_pixel_size(position: Position, pages: Pages) -> Position:
    if position.micrometres is None:
        record = pages.page(position.pages[min(position.pages)]).tags.valueof(_METADATA_TAG)
        position.micrometres = _pixel_size(record) if isinstance(record, dict) else None
    return position


def _pixel_size(record: Record) -> float | None:
    return float(record.get("PixelSizeUm") or record.get("PixelSize_um") or 0) or None


def _elapsed(record: Record) -> float | None:
    milliseconds = record.get("ElapsedTime-ms")
    return None if milliseconds is None else float(milliseconds) * HOURS_PER_UNIT["ms"]
