"""Decide what a series' axes mean, and take frames of (Y, X, C) from it."""

from dataclasses import dataclass

import numpy as np

from morphogen.data.formats.series import MOST_SAMPLES, Index, Series
from morphogen.data.options import MAX_CHANNELS, ReadOptions, require_frame_size, require_length
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

UNKNOWN = "Q"


def guess_axes(shape: Index) -> str:
    """For a bare array: a short last axis is colour, and the two before it are the image."""
    image = "YXS" if len(shape) > 2 and shape[-1] <= MOST_SAMPLES else "YX"
    return UNKNOWN * (len(shape) - len(image)) + image


@dataclass(frozen=True)
class View:
    """A series whose axes are settled, with the user's choice of plane and channels."""

    series: Series
    axes: str
    lengths: dict[str, int]  # Of T, Z and C.
    planes: list[int]
    channels: list[int]  # Positions along C.
    samples: list[int]  # Positions among the colours of all those channels. Empty for all.
    guessed: str  # The file's own letter for the axis that is taken as time, if that is not T.

    def frame(self, time: int) -> Array:
        layers = [self._projection(time, channel) for channel in self.channels]
        frame = layers[0] if len(layers) == 1 else np.concatenate(layers, -1)
        return frame[..., self.samples] if self.samples else frame

    def _projection(self, time: int, channel: int) -> Array:
        brightest = self._picture(time, self.planes[0], channel)
        for plane in self.planes[1:]:
            brightest = np.maximum(brightest, self._picture(time, plane, channel))
        return brightest

    def _picture(self, time: int, plane: int, channel: int) -> Array:
        chosen = {"T": time, "Z": plane, "C": channel}
        key = tuple(slice(None) if axis in "YXS" else chosen.get(axis, 0) for axis in self.axes)
        picture = np.asarray(self.series.array[key])
        inner = [axis for axis in self.axes if axis in "YXS"]
        picture = picture.transpose([inner.index(axis) for axis in "YXS" if axis in inner])
        return np.atleast_3d(picture)[..., :MAX_CHANNELS]  # A fourth sample is alpha.


def view_of(series: Series, name: str, is_stack: bool, options: ReadOptions) -> View:
    """Settle the axes. In a stack, a lone axis that the metadata does not vouch for is time.

    Raises:
        MorphogenError: The axes stay unclear, or --plane or --channel must choose.
    """
    shape = series.array.shape
    axes = series.axes
    guessed = ""
    if options.axes and not series.is_movie:
        axes = _given_axes(name, shape, options.axes)
    elif "T" not in _long_axes(shape, axes):
        axes = axes.replace("T", UNKNOWN)
        at = _likely_time(series, axes, options) if is_stack else None
        if at is not None:
            guessed = axes[at]
            axes = axes[:at] + "T" + axes[at + 1 :]
        elif options.plane is not None and "Z" not in _long_axes(shape, axes):
            axes = _lone_unknown_as_planes(shape, axes)
    _require_known(name, shape, axes)
    length = {axis: n for axis, n in zip(axes, shape, strict=True) if n > 1}
    require_frame_size(name, length.get("Y", 1), length.get("X", 1))
    require_length(name, length.get("T", 1))
    lengths = {axis: length.get(axis, 1) for axis in "TZC"}
    planes = _chosen_planes(name, lengths["Z"], options, axes)
    colours = min(MAX_CHANNELS, length.get("S", 1))
    chosen = chosen_channels(name, lengths["C"] * colours, options, axes)
    channels = chosen if colours == 1 else list(range(lengths["C"]))
    samples = chosen if colours > 1 and options.channel else []
    return View(series, axes, lengths, planes, channels, samples, guessed)


def chosen_channels(name: str, count: int, options: ReadOptions, axes: str = "") -> list[int]:
    doubt = f" If its axes are not {axes}, give --axes." if axes else ""
    require(
        count <= MAX_CHANNELS or options.channel,
        f"{name} has {count} channels. Choose up to {MAX_CHANNELS} with --channel "
        f"(0 to {count - 1}).{doubt}",
    )
    require(
        all(0 <= channel < count for channel in options.channel),
        f"{name} has {count} channels, so --channel takes 0 to {count - 1}.",
    )
    return list(options.channel or range(count))


def _chosen_planes(name: str, count: int, options: ReadOptions, axes: str) -> list[int]:
    if count == 1 or options.plane == "max":
        return list(range(count))
    require(
        str(options.plane) in map(str, range(count)),
        f"{name} has {count} focal planes per time point. Choose one with --plane "
        f"(0 to {count - 1}), or use --plane max. If its axes are not {axes}, give --axes.",
    )
    return [int(str(options.plane))]


def _long_axes(shape: Index, axes: str) -> list[str]:
    """The axes that are not part of one picture."""
    return [a for a, length in zip(axes, shape, strict=True) if a not in "YXS" and length > 1]


def _likely_time(series: Series, axes: str, options: ReadOptions) -> int | None:
    """Programs label a plain stack as planes or channels by default, so labels prove little."""
    shape = series.array.shape
    long = [i for i, axis in enumerate(axes) if axis not in "YXS" and shape[i] > 1]
    ruled_out = series.named
    if options.plane is not None:
        ruled_out += "Z"
    if options.channel or len(long) > 1 or any(shape[i] == 2 for i in long):
        ruled_out += "C"  # Two channels are common, and a time-lapse of two frames is not.
    candidates = [i for i in long if axes[i] not in ruled_out]
    return candidates[0] if len(candidates) == 1 else None


def _lone_unknown_as_planes(shape: Index, axes: str) -> str:
    unknown = [i for i, axis in enumerate(axes) if axis not in "CYXS" and shape[i] > 1]
    if len(unknown) != 1:
        return axes
    axes = axes.replace("Z", UNKNOWN)
    return axes[: unknown[0]] + "Z" + axes[unknown[0] + 1 :]


def _given_axes(name: str, shape: Index, typed: str) -> str:
    """The user's axes, which may leave out those of length 1."""
    axes = typed.upper()
    require(
        set(axes) <= set("TZCSYX") and len(set(axes)) == len(axes) and {"Y", "X"} <= set(axes),
        f"--axes takes Y, X and any of T, Z and C, each once, not {typed}.",
    )
    if len(axes) == sum(length > 1 for length in shape):
        letters = iter(axes)
        return "".join(next(letters) if length > 1 else UNKNOWN for length in shape)
    require(
        len(axes) == len(shape), f"{name} has the shape {shape}, which does not fit --axes {typed}."
    )
    return axes


def _require_known(name: str, shape: Index, axes: str) -> None:
    others = _long_axes(shape, axes)
    if set(others) - set("TZC"):
        example = {1: "TYX, ZYX or CYX", 2: "TZYX or TCYX"}.get(len(others), "TZCYX")
        raise MorphogenError(
            f"{name} has the shape {shape} and does not say what its axes are. "
            f"Name them with --axes, such as {example}; --plane and --channel then choose."
        )
