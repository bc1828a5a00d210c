"""TIFF files: plain, ImageJ, OME and Micro-Manager."""

import logging
import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import tifffile

from morphogen.data.formats import micro_manager
from morphogen.data.formats.axes import guess_axes
from morphogen.data.formats.ome import ome_positions
from morphogen.data.formats.paged import Pages, series_of
from morphogen.data.formats.pictures import exif_hours, open_animation
from morphogen.data.formats.series import (
    MICROMETRES_PER_UNIT,
    Blocks,
    Index,
    Series,
    flat_index,
    raw_blocks,
    require_image,
    split_positions,
)
from morphogen.data.options import require_frame_size, require_length
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT

# Damage is reported by name in the summary; tifffile's own log would only repeat it.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_NEEDS_RENDERING = (tifffile.PHOTOMETRIC.PALETTE, tifffile.PHOTOMETRIC.SEPARATED)
_POSITIONS = "R"  # tifffile's letter.


def open_tiff(path: Path, closing: ExitStack) -> list[Series]:
    pages = Pages(path.parent)
    closing.callback(pages.close)
    tiff = pages.tiff(path.name)
    page = tiff.pages.first
    require_frame_size(path, page.imagelength, page.imagewidth)
    found = _indexed_series(path.name, pages)
    if found:
        return found
    tiff = pages.tiff(path.name)  # Looking at other files may have closed it.
    if _needs_rendering(tiff):
        return open_animation(path, closing)
    found = _stored_series(tiff)
    for series in found:
        _add_metadata(series, tiff)
    return [one for series in found for one in split_positions(series, _POSITIONS)]


def open_companion(path: Path, closing: ExitStack) -> list[Series]:
    pages = Pages(path.parent)
    closing.callback(pages.close)
    return [series_of(one, pages) for one in ome_positions(path.read_bytes(), path.name, pages)]


def open_listed(path: Path, closing: ExitStack) -> list[Series]:
    pages = Pages(path.parent)
    closing.callback(pages.close)
    return [series_of(one, pages) for one in micro_manager.listed_positions(path)]


def _indexed_series(file: str, pages: Pages) -> list[Series]:
    """The series of a file whose metadata lists its pages, and maybe those of other files."""
    tiff = pages.tiff(file)
    xml = tiff.ome_metadata if tiff.pages.first.is_ome else None
    if tiff.pages.first.is_micromanager:
        find = micro_manager.ndtiff_positions if tiff.is_ndtiff else micro_manager.stack_positions
        positions = find(file, pages)
        if positions:
            hours_on = partial(micro_manager.elapsed_on, pages)
            return [series_of(position, pages, hours_on) for position in positions]
    if xml is None or "ModuloAlong" in xml:  # Further axes, which tifffile unfolds.
        return []
    return [series_of(position, pages) for position in ome_positions(xml, file, pages)]


def _needs_rendering(tiff: tifffile.TiffFile) -> bool:
    page = tiff.pages.first
    has_alpha = tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples and page.axes == "YXS"
    is_turned = page.tags.valueof("Orientation", 1) != 1
    return (page.photometric in _NEEDS_RENDERING or has_alpha or is_turned) and not page.is_imagej


def _stored_series(tiff: tifffile.TiffFile) -> list[Series]:
    page = tiff.pages.first
    if not (page.is_imagej or page.is_shaped or page.is_stk or tiff.pages.is_multipage):
        return [Series(Blocks(page.shape, 0, lambda _: _values(page)), page.axes)]
    stored = [one for one in tiff.series if not one.keyframe.is_reduced] or tiff.series
    first = stored[0]
    appended = all(one.shape == first.shape and set(one.axes) <= set("YXS") for one in stored)
    if len(stored) > 1 and appended:  # Frames that were written one by one.
        require_length(tiff.filename, len(stored))
        blocks = Blocks((len(stored), *first.shape), 1, lambda at: _values(stored[at[0]][0]))
        return [Series(blocks, "T" + first.axes)]
    if len(stored) == 1:
        _require_whole(tiff, first)
        return [Series(_lazy_array(tiff, first), _axes(tiff, first))]
    return [
        Series(_lazy_array(tiff, one), _axes(tiff, one), name=str(number))
        for number, one in enumerate(stored, 1)
    ]


def _axes(tiff: tifffile.TiffFile, stored: tifffile.TiffPageSeries) -> str:
    # Saved from a bare array, 3 or 4 grey frames are tagged as the planes of a colour image.
    if tiff.is_shaped and "axes" not in (tiff.shaped_metadata or [{}])[0]:
        return guess_axes(stored.shape)
    return str(stored.axes)


def _require_whole(tiff: tifffile.TiffFile, stored: tifffile.TiffPageSeries) -> None:
    declared = (tiff.imagej_metadata or {}).get("images", 1) * tiff.pages.first.size
    if tiff.is_shaped:
        declared = math.prod((tiff.shaped_metadata or [{}])[0]["shape"])
    end = (stored.dataoffset or 0) + stored.nbytes
    if stored.size < declared or (stored.dataoffset and end > tiff.filehandle.size):
        raise ValueError("frames are missing from its end")


def _lazy_array(tiff: tifffile.TiffFile, stored: tifffile.TiffPageSeries) -> Blocks:
    shape = tuple(stored.shape)
    require_image(shape, stored.dtype)
    if stored.dataoffset and not _is_inverted(stored.keyframe):
        dtype = stored.dtype.newbyteorder(tiff.byteorder)
        return raw_blocks(cast(IO[bytes], tiff.filehandle), stored.dataoffset, shape, dtype)
    outer = next(n for n in range(len(shape)) if math.prod(shape[n:]) <= stored.keyframe.size)

    def read(index: Index) -> Array:
        return _values(stored[flat_index(index, shape)]).reshape(shape[outer:])

    return Blocks(shape, outer, read)


def _is_inverted(page: tifffile.TiffPage) -> bool:
    """In ImageJ's files the same tag only marks a lookup table, which is no part of the data."""
    return page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not page.parent.is_imagej


def _values(page: Any) -> Array:
    if page is None:
        raise ValueError("a page is missing")
    values: Array = page.asarray()
    if not _is_inverted(page.keyframe):
        return values
    if values.dtype.kind == "u":
        return (2**page.keyframe.bitspersample - 1) - values
    return -values if values.dtype.kind == "f" else ~values


def _add_metadata(series: Series, tiff: tifffile.TiffFile) -> None:
    page = tiff.pages.first
    exif = page.tags.valueof("ExifTag") or {}
    taken = micro_manager.elapsed_hours(page)
    if taken is None and "DateTimeOriginal" in exif:
        keys = ("DateTimeOriginal", "SubsecTimeOriginal", "OffsetTimeOriginal")
        taken = exif_hours(*map(exif.get, keys))
    if taken is not None:
        series.hours = lambda plane: np.array([taken])
    if page.is_shaped and "axes" in (tiff.shaped_metadata or [{}])[0]:
        series.named = "C"
    imagej = tiff.imagej_metadata if page.is_imagej else None
    if imagej:
        unit = HOURS_PER_UNIT.get(imagej.get("tunit", "s"), 0)
        series.interval = imagej.get("finterval", 0) * unit or None
        pixels_per_unit = page.resolution[0]
        if pixels_per_unit:
            unit = MICROMETRES_PER_UNIT.get(imagej.get("unit", ""), 0)
            series.micrometres = unit / pixels_per_unit or None
        if imagej.get("mode") in ("composite", "color") or "LUTs" in imagej:
            series.named = "C"
