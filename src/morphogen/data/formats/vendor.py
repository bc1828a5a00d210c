"""Nikon's ND2, Leica's LIF and Zeiss's CZI, each through the library that the extra installs."""

import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.data.formats.series import (
    MICROMETRES_PER_UNIT,
    Blocks,
    Index,
    Series,
    flat_index,
    split_positions,
)
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT

_METRE = MICROMETRES_PER_UNIT["m"]
_SECOND = HOURS_PER_UNIT["s"]
_ACQUIRED = re.compile(r"<AcquisitionTime>(.*?)</AcquisitionTime>")
_WIDEST_TILE_STEP = 1.05  # In tiles. Tiles that lie further apart are separate positions.


def open_nd2(path: Path, closing: ExitStack) -> list[Series]:
    file = closing.enter_context(import_module("nd2").ND2File(path))
    axes = "".join(file.sizes)
    shape = tuple(file.sizes.values())
    loops = axes.rstrip("CYXS")

    def read(index: Index) -> Array:
        return np.array(file.read_frame(flat_index(index, shape))).reshape(shape[len(loops) :])

    def hours(position: int, plane: int) -> Array | None:
        if file.is_legacy:
            return None
        found = []
        for time in range(file.sizes.get("T", 1)):
            chosen = {"T": time, "Z": plane, "P": position}
            number = flat_index(tuple(chosen.get(axis, 0) for axis in loops), shape)
            found.append(file.frame_metadata(number).channels[0].time.relativeTimeMs)
        return np.array(found) * HOURS_PER_UNIT["ms"]

    whole = Series(Blocks(shape, len(loops), read), axes, named="ZC")
    if file.is_legacy or file.metadata.channels[0].volume.axesCalibrated[0]:
        whole.micrometres = file.voxel_size().x
    positions = split_positions(whole, "P")
    points = [loop.parameters.points for loop in file.experiment if loop.type == "XYPosLoop"]
    for number, series in enumerate(positions):
        series.hours = partial(hours, number)
        if points and len(positions) > 1:
            series.name = points[0][number].name or f"XYPos:{number}"
    return positions


def open_lif(path: Path, closing: ExitStack) -> list[Series]:
    file = closing.enter_context(import_module("liffile").LifFile(path))
    images = [image for image in file.images if {"Y", "X"} <= set(image.sizes)]
    return [series for image in images for series in _lif_series(image)]


def _lif_series(image: Any) -> list[Series]:
    dimensions = [name for name in image.sizes if name not in "YXS"]
    shape = tuple(image.sizes.values())

    def read(index: Index) -> Array:
        return image.frame(**dict(zip(dimensions, index, strict=True)))

    axes = "".join(name if len(name) == 1 else "Q" for name in image.sizes)
    series = Series(Blocks(shape, len(dimensions), read), axes, image.path, named="ZC")
    seconds = image.coords.get("T")
    stamps = image.timestamps
    if (
        "T" in dimensions
        and stamps is not None
        and len(stamps) == np.prod(shape[: len(dimensions)])
    ):
        firsts = np.moveaxis(stamps.reshape(shape[: len(dimensions)]), dimensions.index("T"), 0)
        firsts = firsts.reshape(len(firsts), -1)[:, 0]
        seconds = (firsts - firsts[0]) / np.timedelta64(1, "s")
    if seconds is not None:
        series.hours = lambda plane: seconds * _SECOND
    across = image.coords.get("X", ())
    if len(across) > 1:
        series.micrometres = abs(float(across[1] - across[0])) * _METRE or None
    corners = _tile_corners(image, series.micrometres) if "M" in axes else None
    return split_positions(series, "M") if corners is None else [_stitched(series, corners)]


def _tile_corners(image: Any, micrometres: float | None) -> Array | None:
    """Each tile's top and left, in pixels, if the tiles touch and so show one field."""
    scan = image.tilescan
    if scan is None or not micrometres or len(scan.tiles) != image.sizes["M"]:
        return None
    corners = np.stack([scan.tiles["pos_y"], scan.tiles["pos_x"]], 1) * _METRE / micrometres
    corners *= [-1 if scan.flip_y else 1, -1 if scan.flip_x else 1]
    if scan.swap_xy:
        corners = corners[:, ::-1]
    tile = np.array([image.sizes["Y"], image.sizes["X"]])
    apart = (np.abs(corners[:, None] - corners) / tile).max(-1)
    np.fill_diagonal(apart, np.inf)
    nearest = apart.min(1)
    if nearest.max() > _WIDEST_TILE_STEP or nearest.min() == 0:
        return None
    return (corners - corners.min(0)).round().astype(int)


def _stitched(series: Series, corners: Array) -> Series:
    tiles = split_positions(series, "M")
    axes = tiles[0].axes
    outer = axes.index("Y")
    shape = list(tiles[0].array.shape)
    height, width = shape[outer : outer + 2]
    shape[outer : outer + 2] = (corners.max(0) + np.array([height, width])).tolist()

    def read(index: Index) -> Array:
        pictures = [tile.array[index] for tile in tiles]
        field = np.zeros(shape[outer:], pictures[0].dtype)
        for picture, (top, left) in zip(pictures, corners, strict=True):
            field[top : top + height, left : left + width] = picture
        return field

    return replace(series, array=Blocks(tuple(shape), outer, read), axes=axes)


def open_czi(path: Path, closing: ExitStack) -> list[Series]:
    pixels = closing.enter_context(import_module("pylibCZIrw.czi").open_czi(str(path)))
    # Only this second library gives each picture's own metadata.
    described = import_module("aicspylibczi").CziFile(path)
    bounds = pixels.total_bounding_box
    starts = {axis: bounds.get(axis, (0, 1))[0] for axis in "TZC"}
    lengths = [bounds.get(axis, (0, 1))[1] - starts[axis] for axis in "TZC"]
    colours = 3 if pixels.pixel_types[starts["C"]].startswith("Bgr") else 1
    names = {
        int(scene.get("Index", 0)): scene.get("Name")
        for scene in described.meta.iterfind(".//Dimensions/S/Scenes/Scene")
    }
    metres = described.meta.findtext(".//Scaling/Items/Distance[@Id='X']/Value")
    seconds = described.meta.findtext(".//Dimensions/T/Positions/Interval/Increment")

    def read(scene: int | None, index: Index) -> Array:
        plane = {axis: starts[axis] + at for axis, at in zip("TZC", index, strict=True)}
        return pixels.read(plane=plane, scene=scene)[..., ::-1]  # Colour is stored blue first.

    def hours(scene: int | None, plane: int) -> Array | None:
        chosen = {"Z": starts["Z"] + plane, "C": starts["C"], "S": scene}
        chosen = {axis: at for axis, at in chosen.items() if axis in described.dims}
        found = np.full(lengths[0], np.nan)
        for at, xml in described.read_subblock_metadata(**chosen):
            acquired = _ACQUIRED.search(xml)
            time = at.get("T", starts["T"]) - starts["T"]
            if acquired and np.isnan(found[time]):
                found[time] = datetime.fromisoformat(acquired[1]).timestamp()
        return (found - found[0] if len(found) > 1 else found) * _SECOND

    scenes = pixels.scenes_bounding_rectangle or {None: pixels.total_bounding_rectangle}
    return [
        Series(
            Blocks((*lengths, box.h, box.w, colours), 3, partial(read, scene)),
            "TZCYXS",
            name=names.get(scene or 0) or str((scene or 0) + 1),
            named="ZC",
            hours=partial(hours, scene),
            interval=float(seconds or 0) * _SECOND or None,
            micrometres=float(metres or 0) * _METRE or None,
        )
        for scene, box in scenes.items()
    ]
