"""Open one file of any supported format as a stream of full-size frames."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import simplejpeg
import tifffile
from PIL import Image, ImageOps, ImageSequence

from morphogen.data import axes as axis_names
from morphogen.data.options import MAX_PIXELS, ReadOptions, require_frame_size, require_length
from morphogen.data.scan import ARRAYS, TIFFS, VENDOR, VIDEOS
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT
from morphogen.errors import MorphogenError

# Damage is reported by name in the summary; tifffile's own log would only repeat it.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MICROMETRES = {"nm": 1e-3, "µm": 1, "um": 1, "\\u00B5m": 1, "micron": 1, "microns": 1, "mm": 1e3}
_IN_MEMORY_BYTES = 2**27
# Decoding JPEG at a reduced size aliases, unless this much is left for the real resize.
_DRAFT_MARGIN = 1.5
_EXIF_ORIENTATION = 274
_START_OF_SCAN = b"\xff\xda"
_NOT_INTENSITIES = [tifffile.PHOTOMETRIC[name] for name in ("PALETTE", "MINISWHITE", "SEPARATED")]


@dataclass
class Recording:
    """One sequence, or one frame, in a file."""

    frames: Iterable[Array | Image.Image]
    part: str = ""  # Its name, where a file holds several.
    hours: Array | None = None
    interval: float | None = None
    micrometres: float | None = None
    fluorescence: bool = False


def open_file(path: Path, stack: bool, size: int, options: ReadOptions) -> Iterator[Recording]:
    name = path.name.lower()
    if name.endswith((".jpg", ".jpeg")):
        yield Recording(_plain_jpeg(path, size) or _pillow(path, size))
    elif name.endswith(TIFFS):
        yield from _tiff(path, stack, size, options)
    elif name.endswith(VIDEOS):
        yield Recording(_video(path))
    elif name.endswith(ARRAYS):
        yield from _numpy(path, stack, options)
    elif name.endswith(VENDOR):
        yield from _vendor(path, options)
    else:
        yield Recording(_pillow(path, size))


def extra_axes(path: Path, options: ReadOptions) -> set[str]:
    """A file's axes beyond one picture, from its header. Damage is left for decoding to name."""
    try:
        if path.suffix.lower() == ".gif":
            with Image.open(path) as image:
                return {"T"} if getattr(image, "is_animated", False) else set()
        if path.suffix.lower() == ".npy":
            shape = np.load(path, mmap_mode="r").shape
            found = axis_names.guess_axes(shape)
        else:
            with tifffile.TiffFile(path) as tiff:
                if len(tiff.series) > 1 and _appended_pages(tiff):
                    return {"T"}
                shape, found = tiff.series[0].shape, _tiff_axes(tiff, tiff.series[0])
    except Exception:
        return set()
    return set(axis_names.extra(shape, axis_names.named_axes(str(path), shape, found, options)))


def from_array(name: str, array: Any, axes: str, stack: bool, options: ReadOptions) -> Recording:
    if array.dtype.kind not in "buif" or array.ndim < 2 or 0 in array.shape:
        raise ValueError(f"an array of {array.dtype} with shape {array.shape} is not an image")
    axes = axis_names.resolve(name, array.shape, axes, stack, options)
    fluorescence = "C" in axis_names.extra(array.shape, axes)
    return Recording(axis_names.frames_of(array, axes, options), fluorescence=fluorescence)


def _plain_jpeg(path: Path, size: int) -> list[Image.Image] | None:
    """Most frames are such files, and Pillow's header parser would take a fifth of their time."""
    with open(path, "rb", buffering=0) as file:
        content = file.read()
    if b"Exif\0\0" in content[: content.find(_START_OF_SCAN)]:
        return None
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(content)
        require_frame_size(path, height, width)
        shrink = next((n for n in (8, 4, 2) if max(height, width) >= n * _DRAFT_MARGIN * size), 1)
        least = {"min_height": height // shrink, "min_width": width // shrink}
        values = simplejpeg.decode_jpeg(content, "GRAY" if space == "Gray" else "RGB", **least)
    except (ValueError, KeyError):
        return None  # It is strict about harmless oddities. Pillow tells those from damage.
    mode = "L" if space == "Gray" else "RGB"
    return [Image.frombuffer(mode, values.shape[1::-1], values.data, "raw", mode, 0, 1)]


def _pillow(path: Path, size: int) -> Iterator[Array | Image.Image]:
    try:
        image = Image.open(path)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise MorphogenError(f"{path} has over {MAX_PIXELS:,} pixels, the limit.") from error
    with image:
        require_frame_size(path, image.height, image.width)
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            import imagecodecs  # Pillow would cut 16-bit colour to 8 bits.

            values = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            yield values[..., : 3 if values.shape[-1] > 2 else 1]
        elif image.format in ("JPEG", "MPO"):
            scale = _DRAFT_MARGIN * size / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            image.load()
            yield _upright_and_opaque(image)
        else:
            for count, frame in enumerate(ImageSequence.Iterator(image), 1):
                require_length(path, count)
                yield _upright_and_opaque(frame)


def _upright_and_opaque(image: Image.Image) -> Array | Image.Image:
    if image.getexif().get(_EXIF_ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., None]
    if image.has_transparency_data:
        image = image.convert("RGBA")
        lowest, highest = image.getchannel("A").getextrema()
        if lowest != highest:  # Some cameras fill an unused alpha channel with zeros.
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _video(path: Path) -> Iterator[Array]:
    import av

    # An open file, and no protocols: a playlist with a video's name can reach nothing else.
    with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as box:
        stream, count = box.streams.video[0], 0
        require_frame_size(path, stream.codec_context.height, stream.codec_context.width)
        require_length(path, stream.frames)
        for count, frame in enumerate(box.decode(stream), 1):
            require_length(path, count)
            if frame.is_corrupt:
                raise ValueError(f"frame {count} is corrupt")
            deep_grey = frame.format.name.startswith("gray1")
            values = frame.to_ndarray(format="gray16le" if deep_grey else "rgb24")
            yield np.rot90(np.atleast_3d(values), round(frame.rotation / 90))
        if count < 0.9 * stream.frames:  # Trimmed videos declare a few frames that they hide.
            raise ValueError(f"it ends after {count} of {stream.frames} frames")


def _numpy(path: Path, stack: bool, options: ReadOptions) -> Iterator[Recording]:
    if path.suffix.lower() == ".npy":
        array = np.load(path, mmap_mode="r")
        yield from_array(str(path), array, axis_names.guess_axes(array.shape), stack, options)
        return
    with np.load(path) as archive:
        names = ["frames"] if "frames" in archive else [n for n in archive if archive[n].ndim > 2]
        for name in names:
            array = archive[name]
            axes = str(archive["axes"]) if "axes" in archive else axis_names.guess_axes(array.shape)
            recording = from_array(str(path), array, axes, stack, options)
            recording.part = name if len(names) > 1 else ""
            recording.hours = archive.get("hours")
            recording.micrometres = float(archive.get("micrometres", 0)) or None
            yield recording


def _appended_pages(tiff: tifffile.TiffFile) -> bool:
    """Whether frames were written one by one, each as a series of its own."""
    first = tiff.series[0]
    return not tiff.is_ome and all(
        s.shape == first.shape and not axis_names.extra(s.shape, s.axes) for s in tiff.series
    )


def _tiff_axes(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    # Saved from a bare array, 3 or 4 grey frames are tagged as the planes of a colour image.
    if tiff.is_shaped and "axes" not in (tiff.shaped_metadata or [{}])[0]:
        return axis_names.guess_axes(series.shape)
    return str(series.axes)


def _tiff(path: Path, stack: bool, size: int, options: ReadOptions) -> Iterator[Recording]:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        require_frame_size(path, page.imagelength, page.imagewidth)
        as_displayed = page.photometric in _NOT_INTENSITIES
        has_alpha = tifffile.EXTRASAMPLE.UNASSALPHA in page.extrasamples and page.axes == "YXS"
        turned = page.tags.valueof(_EXIF_ORIENTATION, 1) != 1
        if (as_displayed or has_alpha or turned) and not (tiff.is_imagej or tiff.is_ome):
            yield Recording(_pillow(path, size))
        elif len(tiff.series) > 1 and _appended_pages(tiff):
            require_length(path, len(tiff.series))
            yield Recording(np.atleast_3d(series.asarray())[..., :3] for series in tiff.series)
        else:
            for index, series in enumerate(tiff.series):
                recording = _tiff_series(path, tiff, series, stack, options)
                recording.part = str(index + 1) if len(tiff.series) > 1 else ""
                (_ome_scales if tiff.is_ome else _imagej_scales)(recording, tiff, index)
                yield recording


def _tiff_series(
    path: Path,
    tiff: tifffile.TiffFile,
    series: tifffile.TiffPageSeries,
    stack: bool,
    options: ReadOptions,
) -> Recording:
    axes = _tiff_axes(tiff, series)
    axis_names.resolve(str(path), series.shape, axes, stack, options)  # Refuse before decoding.
    declared = (tiff.imagej_metadata or {}).get("images", 1)
    if tiff.is_shaped:
        declared = math.prod((tiff.shaped_metadata or [{}])[0]["shape"]) // tiff.pages.first.size
    too_few = len(tiff.series) == 1 and series.size < declared * tiff.pages.first.size
    if too_few or any(page is None for page in series):
        raise ValueError("frames are missing from its end")
    array = series.asarray(out="memmap" if series.nbytes > _IN_MEMORY_BYTES else None)
    return from_array(str(path), array, axes, stack, options)


def _ome_scales(recording: Recording, tiff: tifffile.TiffFile, index: int) -> None:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")[index]

    def scaled(element: ElementTree.Element, key: str, units: dict[str, Any], usual: str) -> float:
        return float(float(element.get(key, 0)) * units.get(element.get(key + "Unit", usual), 0))

    recording.interval = scaled(pixels, "TimeIncrement", HOURS_PER_UNIT, "s") or None
    recording.micrometres = scaled(pixels, "PhysicalSizeX", _MICROMETRES, "µm") or None
    planes = reversed(pixels.findall("{*}Plane[@DeltaT]"))
    hours = {int(p.get("TheT", 0)): scaled(p, "DeltaT", HOURS_PER_UNIT, "s") for p in planes}
    if len(hours) > 1 and len(set(hours.values())) == len(hours):
        recording.hours = np.array([hours[t] for t in sorted(hours)])


def _imagej_scales(recording: Recording, tiff: tifffile.TiffFile, _: int) -> None:
    metadata = tiff.imagej_metadata or {}
    unit = HOURS_PER_UNIT.get(metadata.get("tunit", "s"), 0)
    recording.interval = metadata.get("finterval", 0) * unit or None
    if per_unit := tiff.pages.first.resolution[0]:
        recording.micrometres = _MICROMETRES.get(metadata.get("unit", ""), 0) / per_unit or None


def _vendor(path: Path, options: ReadOptions) -> Iterator[Recording]:
    try:
        from bioio import BioImage
    except ImportError as error:
        raise MorphogenError(
            f"Reading {path.name} needs the bioio extra. In Morphogen's folder, run "
            'pip install ".[bioio]".'
        ) from error
    image = BioImage(path)
    for scene in image.scenes:
        image.set_scene(scene)
        recording = from_array(str(path), image.dask_data, image.dims.order, True, options)
        recording.part = scene if len(image.scenes) > 1 else ""
        recording.micrometres = image.physical_pixel_sizes.X
        if isinstance(image.time_interval, timedelta):  # Some readers give a number of no unit.
            recording.interval = image.time_interval.total_seconds() / 3600
        yield recording
