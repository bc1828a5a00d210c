"""OME-XML: which pages form which image, with its times and pixel size."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from morphogen.data.formats.paged import Pages, Position
from morphogen.data.formats.series import MICROMETRES_PER_UNIT, Coordinates
from morphogen.data.formats.suffixes import OME_COMPANION
from morphogen.data.options import MAX_FRAMES
from morphogen.data.times import HOURS_PER_UNIT
from morphogen.errors import require

_CHANNEL_SIGNS = {"Name", "Fluor", "Color", "EmissionWavelength", "ExcitationWavelength"}


def ome_positions(xml: str | bytes, own_file: str, pages: Pages) -> list[Position]:
    """The images that a file's OME-XML describes, wherever in its folder their pages lie."""
    root = ElementTree.fromstring(xml)
    pointer = root.find("{*}BinaryOnly")
    if pointer is not None:
        own_file = pointer.get("MetadataFile", "")
        if not _is_beside(pages.folder, own_file):
            return []
        if own_file.lower().endswith(OME_COMPANION):
            root = ElementTree.fromstring((pages.folder / own_file).read_bytes())
        else:
            root = ElementTree.fromstring(pages.tiff(own_file).ome_metadata or "")
    locations = _locations(root, own_file, pages.folder)
    positions = []
    for number, image in enumerate(root.findall("{*}Image"), 1):
        position = _position(image, own_file, locations)
        position.name = str(number)
        if position.pages:
            positions.append(position)
    return positions


def _is_beside(folder: Path, file: str) -> bool:
    path = PurePosixPath(file)
    return not path.is_absolute() and ".." not in path.parts and (folder / file).is_file()


def _locations(root: Element, own_file: str, folder: Path) -> dict[str, str | None]:
    """Where each file that the XML names is now: renamed, where it was, or gone (None)."""
    names = {uuid.get("FileName", ""): uuid.text for uuid in root.iterfind(".//{*}UUID")}
    own = [name for name, uuid in names.items() if uuid == root.get("UUID")]
    if len(own) != 1:
        own = list(names) if len(names) == 1 else []
    if own_file.lower().endswith(OME_COMPANION):
        own = []
    found = {name: name if _is_beside(folder, name) else None for name in names}
    return found | dict.fromkeys(own, own_file)


def _position(image: Element, own_file: str, locations: Mapping[str, str | None]) -> Position:
    pixels = image.find("{*}Pixels")
    if pixels is None:
        return Position()
    channels = pixels.findall("{*}Channel")
    samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
    lengths = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TZC"}
    lengths["C"] = max(1, lengths["C"] // samples)
    total = math.prod(lengths.values())
    require(total <= MAX_FRAMES, f"{own_file} has over {MAX_FRAMES:,} pictures, the limit.")
    position = Position(
        interval=_scaled(pixels, "TimeIncrement", HOURS_PER_UNIT, "s"),
        micrometres=_scaled(pixels, "PhysicalSizeX", MICROMETRES_PER_UNIT, "µm"),
        order=pixels.get("DimensionOrder", "XYCZT")[:1:-1],
        named="C" if any(_CHANNEL_SIGNS & set(one.keys()) for one in channels) else "",
    )
    shape = [lengths[axis] for axis in position.order]
    stored = np.indices(shape).reshape(3, -1)[[position.order.index(axis) for axis in "TZC"]]
    coordinates: list[Coordinates] = list(map(tuple, stored.T.tolist()))
    number_of = {at: number for number, at in enumerate(coordinates)}
    for block in pixels.findall("{*}TiffData"):
        uuid = block.find("{*}UUID")
        name = "" if uuid is None else uuid.get("FileName", "")
        file = locations[name] if name else own_file
        if file is None:
            position.missing_files.add(name)
            continue
        first = number_of.get(_coordinates(block, "First"), total)
        count = int(block.get("PlaneCount", block.get("NumPlanes", 1 if block.get("IFD") else 0)))
        for step, at in enumerate(coordinates[first : first + (count or total)]):
            position.pages[at] = (file, int(block.get("IFD", 0)) + step)
    _read_hours(position, image, lengths["T"])
    if pixels.get("PhysicalSizeZ") and position.interval is None:
        position.named += "Z" * (float(pixels.get("PhysicalSizeZ", 1)) != 1)  # 1 is a default.
    return position


def _read_hours(position: Position, image: Element, time_points: int) -> None:
    # Files of one time point each are put in order by when they were taken.
    start = _acquired(image) if time_points == 1 else None
    if start is not None:
        position.hours = dict.fromkeys(position.pages, start)
    for plane in image.iterfind("{*}Pixels/{*}Plane[@DeltaT]"):
        elapsed = _scaled(plane, "DeltaT", HOURS_PER_UNIT, "s") or 0
        position.hours[_coordinates(plane, "The")] = (start or 0) + elapsed


def _acquired(image: Element) -> float | None:
    try:
        moment = datetime.fromisoformat(image.findtext("{*}AcquisitionDate", ""))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 3600


def _coordinates(element: Element, prefix: str) -> Coordinates:
    time, plane, channel = (int(element.get(prefix + axis, 0)) for axis in "TZC")
    return time, plane, channel


def _scaled(element: Element, key: str, units: Mapping[str, float], usual: str) -> float | None:
    return float(element.get(key, 0)) * units.get(element.get(key + "Unit", usual), 0) or None
