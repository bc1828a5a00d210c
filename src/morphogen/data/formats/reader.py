"""Decode one moment of a recording, from however many files hold it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from morphogen.data.formats import suffixes
from morphogen.data.formats.axes import chosen_channels
from morphogen.data.formats.files import OpenFiles
from morphogen.data.formats.pictures import read_picture
from morphogen.data.timelapse import Array
from morphogen.errors import require


class Piece(NamedTuple):
    """One time point in one file."""

    file: str
    series: int = 0
    frame: int | None = None  # None where the whole file is one time point.


class Moment(NamedTuple):
    """Where a frame's pixels are: for each channel, the focal planes to project."""

    layers: tuple[tuple[Piece, ...], ...]
    has_channel_files: bool = False  # Then --channel chose among files, and not within them.


def moment_in(file: str, series: int = 0, frame: int | None = None) -> Moment:
    return Moment(((Piece(file, series, frame),),))


@dataclass(slots=True)
class Picture:
    values: Array  # (Y, X, C), at the source's depth.
    fluorescence: bool = False  # The channels are measurements, and not red, green and blue.
    micrometres: float | None = None


class Reader:
    """Threads may share it."""

    def __init__(self, files: OpenFiles) -> None:
        self.files = files
        self._unchosen = files
        if files.options.channel:
            self._unchosen = OpenFiles(files.root, replace(files.options, channel=()), files.opener)

    def close(self) -> None:
        self.files.close()
        self._unchosen.close()

    def read(self, moment: Moment, size: int | None = None) -> Picture:
        """With `size`, a JPEG may come smaller than it is, but large enough to be resized to it."""
        files = self._unchosen if moment.has_channel_files else self.files
        layers = [_projection(files, planes, size) for planes in moment.layers]
        if len(layers) == 1:
            return layers[0]
        # A channel that was exported in false colour is as bright as its brightest primary.
        planes = [layer.values.max(-1) for layer in layers]
        largest = max((plane.shape for plane in planes), key=np.prod)
        joined = np.stack([_enlarged(plane, largest) for plane in planes], -1)
        return Picture(joined, True, layers[0].micrometres)


def _projection(files: OpenFiles, planes: tuple[Piece, ...], size: int | None) -> Picture:
    brightest = _picture(files, planes[0], size)
    for piece in planes[1:]:
        brightest.values = np.maximum(brightest.values, _picture(files, piece, size).values)
    return brightest


def _picture(files: OpenFiles, piece: Piece, size: int | None) -> Picture:
    if piece.frame is None and piece.file.lower().endswith(suffixes.PICTURES):
        path = files.root / piece.file
        values = read_picture(path, size)
        if files.options.channel:
            values = values[..., chosen_channels(str(path), values.shape[-1], files.options)]
        return Picture(values)
    with files.lend(piece.file) as opened:
        view = opened.view(piece.series, is_stack=piece.frame is not None)
        require(
            piece.frame is not None or view.lengths["T"] == 1,
            f"{opened.path} holds {view.lengths['T']} frames, but lies among single frames. "
            "Move it, or say what its axes are with --axes.",
        )
        values = view.frame(piece.frame or 0)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    return Picture(values, len(view.channels) > 1, view.series.micrometres)


def _enlarged(plane: Array, shape: tuple[int, ...]) -> Array:
    """Fluorescence is often binned, and so smaller than the bright field."""
    if plane.shape == shape:
        return plane
    image = Image.fromarray(plane.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR), plane.dtype)
