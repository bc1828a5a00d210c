"""Label masks as the user's own places: one for a whole field, or one for each frame."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile
from natsort import natsorted
from PIL import Image

from morphogen.cropping.boxes import named_by
from morphogen.cropping.marks import Marks
from morphogen.cropping.survey import MARGIN
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".npy")
_MOST_LABELS = 20_000  # A photograph has more colours than this.


def read_masks(path: Path, recordings: Sequence[Recording], notes: list[str]) -> list[list[Marks]]:
    """Each recording's marks, from a file, or from a folder of files named after the fields.

    Raises:
        MorphogenError: A file is no mask, or does not fit its recording.
    """
    if not path.is_dir():
        return [_marks([path], recording) for recording in recordings]
    files = [file for file in natsorted(path.rglob("[!.]*")) if file.suffix.lower() in SUFFIXES]
    by_recording = defaultdict(list)
    for file in files:
        name = str(file.relative_to(path).with_suffix(""))
        meant = [0] if len(recordings) == 1 else named_by(name, recordings)
        by_recording[meant[0] if meant else None].append(file)
    unknown = by_recording.pop(None, [])
    require(by_recording, f"{path} has no masks named after fields, such as {recordings[0].name}.")
    if unknown:
        notes.append(f"Masks that name no field: {', '.join(file.name for file in unknown)}")
    return [_marks(by_recording[i], recording) for i, recording in enumerate(recordings)]


def _marks(files: list[Path], recording: Recording) -> list[Marks]:
    if not files:
        return []
    boxes = defaultdict(list)  # By label: rows of frame, x, y and width.
    count = 0
    for count, mask in enumerate((mask for file in files for mask in _masks(file, recording)), 1):
        for label, box in _boxes(mask, files[0]).items():
            boxes[label].append((count - 1, *box))
    require(
        count in (1, len(recording)),
        f"{files[0]}: there are {count} masks for {recording.name}, which has {len(recording)} "
        "frames. Give one mask, or one for each frame.",
    )
    if len(boxes) == 1 and count == 1:  # Black and white: each patch is a specimen.
        _, patches = cv2.connectedComponents(
            (next(_masks(files[0], recording)) != 0).astype(np.uint8)
        )
        parts = _boxes(patches, files[0])
        if len(parts) > 1:
            boxes = defaultdict(list, {label: [(0, *box)] for label, box in parts.items()})

    marked = []
    for label in sorted(boxes):
        rows = np.array(boxes[label])
        frames = rows[:, 0].astype(int) if count > 1 else None
        marked.append(Marks(str(label), rows[:, 1:3], frames, MARGIN * rows[:, 3].max()))
    if count > 1:
        _require_tracked(marked, files[0], recording)
    return marked


def _require_tracked(marked: list[Marks], file: Path, recording: Recording) -> None:
    """Segmentation programs number each frame anew, which would splice specimens together."""
    for marks in marked:
        assert marks.frames is not None
        for other in marked:
            assert other.frames is not None
            if other is marks:
                continue
            _, own, before = np.intersect1d(marks.frames[1:], other.frames + 1, return_indices=True)
            leaps = np.linalg.norm(np.diff(marks.centres, axis=0)[own], axis=1)
            gaps = np.linalg.norm(marks.centres[1:][own] - other.centres[before], axis=1)
            require(
                not np.any((leaps > marks.width / 2) & (gaps < marks.width / 8)),
                f"{file}: label {marks.label} leaps to where {other.label} was. In "
                f"{recording.name} a specimen must keep its label; or give one mask only.",
            )


def _masks(file: Path, recording: Recording) -> Iterator[Array]:
    size = recording.shape[:2]
    try:
        for image in _images(file):
            if image.shape[:2] == size and image.ndim == 3 and image.shape[2] <= 4:
                colours = image[..., :3].astype(np.int64)
                image = colours @ 256 ** np.arange(colours.shape[2])
            require(
                image.shape[-2:] == size,
                f"{file} is {' x '.join(map(str, image.shape))} pixels, but {recording.name} "
                f"is {size[0]} x {size[1]}.",
            )
            yield from image.reshape(-1, *size)
    except (OSError, ValueError, EOFError) as error:
        raise MorphogenError(f"{file} cannot be read as a label mask ({error}).") from error


def _images(file: Path) -> Iterator[Array]:
    """The stored numbers. A mask's palette, which a picture's reader would apply, means nothing."""
    if file.suffix.lower() == ".npy":
        yield np.load(file, mmap_mode="r")
    elif file.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(file) as tiff:
            yield from (page.asarray() for page in tiff.pages)
    else:
        with Image.open(file) as image:
            yield np.asarray(image)


def _boxes(mask: Array, file: Path) -> dict[int, tuple[float, float, float]]:
    """Each label's centre of mass, and the side of a square around that which holds it."""
    rows, columns = np.nonzero(mask)
    labels, which, areas = np.unique(mask[rows, columns], return_inverse=True, return_counts=True)
    whole = np.all(labels % 1 == 0) and len(labels) <= _MOST_LABELS
    require(whole and len(rows) < mask.size, f"{file} is no label mask, with 0 for the background.")
    x = np.bincount(which, columns) / areas
    y = np.bincount(which, rows) / areas
    reaches = np.zeros(len(labels))
    np.maximum.at(reaches, which, np.maximum(np.abs(columns - x[which]), np.abs(rows - y[which])))
    return {int(label): (x[i], y[i], 2 * reaches[i] + 1) for i, label in enumerate(labels)}
