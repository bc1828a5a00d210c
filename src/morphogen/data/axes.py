"""Turn an array with named axes into frames of (Y, X, C)."""

from collections.abc import Iterator

import numpy as np

from morphogen.data.options import ReadOptions, require_frame_size, require_length
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

UNKNOWN = "Q"


def guess_axes(shape: tuple[int, ...]) -> str:
    """For a bare array: a short last axis is colour, and the two before it are the image."""
    image = "YXS" if len(shape) > 2 and shape[-1] <= 4 else "YX"
    return UNKNOWN * (len(shape) - len(image)) + image


def named_axes(name: str, shape: tuple[int, ...], found: str, options: ReadOptions) -> str:
    """The file's axes, or the user's. Theirs may leave out axes of length 1."""
    if not options.axes:
        return found
    axes = options.axes.upper()
    require(
        set(axes) <= set("TZCSYX") and len(set(axes)) == len(axes) and {"Y", "X"} <= set(axes),
        f"--axes takes Y, X and any of T, Z and C, each once, not {options.axes}.",
    )
    if len(axes) == len(shape):
        return axes
    require(
        len(axes) == sum(length > 1 for length in shape),
        f"{name} has the shape {shape}, which does not fit --axes {options.axes}.",
    )
    letters = iter(axes)
    return "".join(next(letters) if length > 1 else UNKNOWN for length in shape)


def extra(shape: tuple[int, ...], axes: str) -> list[str]:
    """The axes that are not part of one picture."""
    return [a for a, length in zip(axes, shape, strict=True) if a not in "YXS" and length > 1]


def resolve(name: str, shape: tuple[int, ...], axes: str, stack: bool, options: ReadOptions) -> str:
    """Decide which axis is time, and refuse what stays ambiguous."""
    axes = named_axes(name, shape, axes, options)
    others = extra(shape, axes)
    if stack and "T" not in others and not options.axes:
        lone = others if len(others) == 1 else [axis for axis in others if axis != "C"]
        if len(lone) == 1:
            at = next(i for i, axis in enumerate(axes) if axis == lone[0] and shape[i] > 1)
            axes = axes[:at].replace("T", UNKNOWN) + "T" + axes[at + 1 :].replace("T", UNKNOWN)
    if set(extra(shape, axes)) - set("TZC"):
        example = {1: "ZYX or CYX", 2: "TZYX or TCYX"}.get(len(others), "TZCYX")
        raise MorphogenError(
            f"{name} has the shape {shape} and does not say what its axes are. "
            f"Name them with --axes, such as {example}; --plane and --channel then choose."
        )
    length = {axis: n for axis, n in zip(axes, shape, strict=True) if n > 1}
    require_frame_size(name, length.get("Y", 1), length.get("X", 1))
    require_length(name, length.get("T", 1))
    planes, channels = length.get("Z", 1), length.get("C", 1) * min(3, length.get("S", 1))
    require(
        planes == 1 or options.plane == "max" or str(options.plane) in map(str, range(planes)),
        f"{name} has {planes} focal planes per time point. Choose one with --plane "
        f"(0 to {planes - 1}), or use --plane max. If its axes are not {axes}, give --axes.",
    )
    require(
        channels <= 3 or options.channel,
        f"{name} has {channels} channels. Choose up to 3 with --channel (0 to {channels - 1}). "
        f"If its axes are not {axes}, give --axes.",
    )
    return axes


def frames_of(array: Array, axes: str, options: ReadOptions) -> Iterator[Array]:
    """One time point at a time, so that a mapped or lazy array is never loaded whole."""
    kept = [i for i, axis in enumerate(axes) if array.shape[i] > 1 or axis in "YX"]
    array = array[tuple(slice(None) if i in kept else 0 for i in range(len(axes)))]
    axes = "".join(axes[i] for i in kept)
    for axis in "TZCS":
        if axis not in axes:
            array, axes = array[..., None], axes + axis
    for volume in array.transpose([axes.index(axis) for axis in "TZYXCS"]):
        if options.plane == "max":
            plane = np.asarray(volume).max(0)
        else:
            plane = np.asarray(volume[int(options.plane or 0) if len(volume) > 1 else 0])
        yield plane[..., :3].reshape(*plane.shape[:2], -1)
