"""OME-Zarr: one image, a plate of wells, or several series."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from morphogen.data.formats.axes import UNKNOWN, guess_axes
from morphogen.data.formats.series import MICROMETRES_PER_UNIT, Blocks, Index, Series
from morphogen.data.options import MAX_CHANNELS
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT

_AXIS_OF_TYPE = {"time": "T", "channel": "C"}
_USUAL_AXES = "tczyx"  # Before version 0.3, axes were not listed.
_KEPT_BYTES = 2**26  # Of time points that share a chunk, and so are decoded together.


def open_zarr(path: Path, closing: ExitStack) -> list[Series]:
    root = import_module("zarr").open(str(path), mode="r")
    if hasattr(root, "shape"):
        axes = guess_axes(root.shape)
        return [Series(_lazy_array(root, axes), axes)]
    return list(_images(root, ""))


def _images(group: Any, name: str) -> Iterator[Series]:
    attributes = dict(group.attrs)
    attributes = attributes.get("ome", attributes)  # Version 0.5 nests them.
    if "multiscales" in attributes:
        yield _image(group, attributes["multiscales"][0], name)
        return
    if "plate" in attributes:
        children = {w["path"]: w["path"].replace("/", "") for w in attributes["plate"]["wells"]}
    elif "well" in attributes:
        fields = [image["path"] for image in attributes["well"]["images"]]
        children = {field: field if len(fields) > 1 else "" for field in fields}
    else:
        children = {child: child for child in natsorted(group.group_keys()) if child != "labels"}
    for path, own in children.items():
        if path in group:
            yield from _images(group[path], "/".join(filter(None, [name, own])))


def _image(group: Any, multiscale: Mapping[str, Any], name: str) -> Series:
    level = multiscale["datasets"][0]  # The full resolution.
    array = group[level["path"]]
    listed = multiscale.get("axes") or _USUAL_AXES[-array.ndim :]
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in listed]
    axes = "".join(_letter(axis) for axis in described)
    scales = dict.fromkeys(axes, 1.0)
    for holder in (level, multiscale):
        for transformation in holder.get("coordinateTransformations") or []:
            for axis, factor in zip(axes, transformation.get("scale", ()), strict=False):
                scales[axis] *= factor
    units = {letter: axis.get("unit", "") for letter, axis in zip(axes, described, strict=True)}
    return Series(
        _lazy_array(array, axes),
        axes,
        name=name,
        named="ZC",
        interval=scales.get("T", 0) * HOURS_PER_UNIT.get(units.get("T", ""), 0) or None,
        micrometres=scales.get("X", 0) * MICROMETRES_PER_UNIT.get(units.get("X", ""), 0) or None,
    )


def _letter(axis: Mapping[str, str]) -> str:
    name = axis["name"].upper()
    return _AXIS_OF_TYPE.get(axis.get("type", ""), name if name in tuple("TCZYX") else UNKNOWN)


def _lazy_array(array: Any, axes: str) -> Blocks:
    outer = len(axes.rstrip("YXS"))
    if not outer:
        return Blocks(array.shape, 0, lambda _: array[...])
    together = array.chunks[0]
    if together * array.nbytes // np.prod(array.shape[:outer]) > _KEPT_BYTES:
        together = 1

    @lru_cache(MAX_CHANNELS)
    def slab(start: int, rest: Index) -> Array:
        return array[(slice(start, start + together), *rest)]

    def read(index: Index) -> Array:
        within = index[0] % together
        return slab(index[0] - within, index[1:])[within]

    return Blocks(array.shape, outer, read)
