"""NumPy's files. Pickled objects are never opened."""

import math
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np

from morphogen.data.formats.axes import guess_axes
from morphogen.data.formats.series import Blocks, Index, Series, raw_blocks, require_image
from morphogen.data.timelapse import Array


def open_npy(path: Path, closing: ExitStack) -> list[Series]:
    array = _lazy_array(closing.enter_context(path.open("rb")), path.stat().st_size)
    return [Series(array, guess_axes(array.shape))]


def open_npz(path: Path, closing: ExitStack) -> list[Series]:
    archive = closing.enter_context(ZipFile(path))
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}

    def small(name: str) -> Array | None:
        if name not in members:
            return None
        with archive.open(members[name]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    found = []
    for name in ["frames"] if "frames" in members else members:
        file = closing.enter_context(archive.open(members[name]))
        if name == "frames" or len(_header(file)[0]) > 2:
            found.append((name, _lazy_array(file, members[name].file_size)))
    axes = small("axes")
    hours = small("hours")
    micrometres = small("micrometres")
    return [
        Series(
            array,
            guess_axes(array.shape) if axes is None else str(axes),
            name=name,
            named="" if axes is None else str(axes),
            hours=lambda plane: hours,
            micrometres=None if micrometres is None else float(micrometres) or None,
        )
        for name, array in found
    ]


def _header(file: IO[bytes]) -> tuple[Index, bool, np.dtype]:
    file.seek(0)
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _lazy_array(file: IO[bytes], file_bytes: int) -> Blocks:
    shape, is_transposed, dtype = _header(file)
    require_image(shape, dtype)
    offset = file.tell()
    if offset + math.prod(shape) * dtype.itemsize > file_bytes:
        raise ValueError("frames are missing from its end")
    if not is_transposed:
        return raw_blocks(file, offset, shape, dtype)

    @cache
    def whole(_: Index) -> Array:
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)

    return Blocks(shape, 0, whole)
