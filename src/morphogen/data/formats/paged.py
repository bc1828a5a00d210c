"""A recording whose metadata says which page of which TIFF file holds each picture."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tifffile

from morphogen.data.formats.series import Blocks, Coordinates, Index, Series
from morphogen.data.timelapse import Array

Page = tuple[str, int]  # A file, relative to the folder, and a page's number in it.
_OPEN_FILES = 3  # A frame's channels may lie in a file each.


@dataclass
class Position:
    """One stage position of an acquisition."""

    name: str = ""
    pages: dict[Coordinates, Page] = field(default_factory=dict)
    hours: dict[Coordinates, float] = field(default_factory=dict)
    interval: float | None = None
    micrometres: float | None = None
    order: str = "TZC"  # How the axes are stored, slowest first.
    named: str = "ZC"
    missing_files: set[str] = field(default_factory=set)


class Pages:
    """Reads the pages of one folder's TIFF files, and keeps the last few files open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: OrderedDict[str, tifffile.TiffFile] = OrderedDict()

    def close(self) -> None:
        for tiff in self._files.values():
            tiff.close()

    def tiff(self, file: str) -> tifffile.TiffFile:
        if file not in self._files:
            if len(self._files) == _OPEN_FILES:
                self._files.popitem(last=False)[1].close()
            self._files[file] = tifffile.TiffFile(self.folder / file)
        self._files.move_to_end(file)
        return self._files[file]

    def page(self, page: Page) -> tifffile.TiffPage:
        return self.tiff(page[0]).pages.get(page[1]).aspage()

    def values(self, page: Page) -> Array:
        found = self.page(page)
        values = found.asarray()
        return np.moveaxis(values, 0, -1) if found.axes == "SYX" else values


def series_of(
    position: Position, pages: Pages, hours_on: Callable[[Page], float | None] | None = None
) -> Series:
    """`hours_on` reads a picture's time from its page, where the position does not list it."""
    lengths = {axis: 1 + max(at[i] for at in position.pages) for i, axis in enumerate("TZC")}
    order = position.order

    def nearest(time: int, plane: int, channel: int) -> Coordinates | None:
        """A channel may have been taken in one focal plane only."""
        if (time, plane, channel) in position.pages:
            return time, plane, channel
        taken = [z for z in range(lengths["Z"]) if (time, z, channel) in position.pages]
        return (time, taken[0], channel) if len(taken) == 1 else None

    def read(index: Index) -> Array:
        at = nearest(*(index[order.index(axis)] for axis in "TZC"))
        if at is None:
            raise ValueError("a picture of this time point was never written")
        return pages.values(position.pages[at])

    def hours(plane: int) -> Array | None:
        found = np.full(lengths["T"], np.nan)
        # Each time point's first channel in this plane, or else its first picture.
        for at in sorted(position.pages, key=lambda at: (at[1] != plane, at[1:])):
            if np.isnan(found[at[0]]):
                own = hours_on(position.pages[at]) if hours_on else position.hours.get(at)
                if own is None and hours_on:
                    return None
                found[at[0]] = np.nan if own is None else own
        return found

    first = pages.page(position.pages[min(position.pages)])
    colours = (first.samplesperpixel,) if first.samplesperpixel > 1 else ()
    shape = (*(lengths[axis] for axis in order), first.imagelength, first.imagewidth, *colours)
    return Series(
        Blocks(shape, len(order), read),
        order + "YX" + "S" * len(colours),
        name=position.name,
        named=position.named,
        hours=hours,
        interval=position.interval,
        micrometres=position.micrometres,
        files={at: file for at, (file, _) in position.pages.items()},
        missing_files=sorted(position.missing_files),
    )
