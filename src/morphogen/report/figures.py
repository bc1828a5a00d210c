"""Plots, as the bytes of a picture file."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Literal
from warnings import catch_warnings, filterwarnings

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from morphogen.data.timelapse import Array


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=130, layout="constrained")


def _saved(figure: Figure, format: Literal["png", "svg"] = "svg") -> bytes:
    buffer = io.BytesIO()
    # Text stays text, so that it can be edited, and the viewer draws it in its own fonts.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "morphogen"}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, metadata={"Date": None})
    return buffer.getvalue()


def _literal(text: str) -> str:
    """Matplotlib would read dollar signs as a formula, and hide a legend entry starting with _."""
    shown = text if len(text) <= 40 else f"…{text[-39:]}"
    shown = shown.replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def _stage_axis(axes: Axes, names: Sequence[str]) -> None:
    every = 1 + len(names) // 21
    axes.set_yticks(range(0, len(names), every), list(map(_literal, names[::every])))


def mean_stages(sets: Mapping[str, Array], names: Sequence[str]) -> bytes:
    """Mean stage against frame, with the middle half of the sequences shaded."""
    figure = _figure(7, 3.2)
    axes = figure.subplots()
    for index, (title, stages) in enumerate(sets.items()):
        frames = np.arange(1, stages.shape[1] + 1)
        colour = f"C{index - 1}" if index else "black"
        axes.plot(frames, stages.mean(0), color=colour, marker=".", label=_literal(title))
        axes.fill_between(
            frames, *np.percentile(stages, [25, 75], 0), color=colour, alpha=0.1, lw=0
        )
    _stage_axis(axes, names)
    axes.set(xlabel="Frame", ylabel="Stage")
    axes.legend(frameon=False)
    return _saved(figure)


def stage_shares(sets: Mapping[str, Array], names: Sequence[str]) -> bytes:
    """For each frame, the share of sequences in each stage."""
    columns = min(3, len(sets))
    rows = math.ceil(len(sets) / columns)
    figure = _figure(3.5 * columns, 2.8 * rows)
    for index, (title, stages) in enumerate(sets.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        shares = (stages == np.arange(len(names))[:, None, None]).mean(1)
        extent = (0.5, stages.shape[1] + 0.5, -0.5, len(names) - 0.5)
        image = axes.imshow(
            shares, "Blues", vmin=0, vmax=1, origin="lower", aspect="auto", extent=extent
        )
        _stage_axis(axes, names)
        axes.set(title=_literal(title), xlabel="Frame")
    figure.colorbar(image, label="Share of sequences")
    return _saved(figure)


def training_curves(curves: Sequence[Mapping[str, float]]) -> bytes:
    names = [n for n in dict.fromkeys(name for point in curves for name in point) if n != "step"]
    figure = _figure(2.2 * max(1, len(names)), 2)
    for index, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), index + 1)
        points = [(point["step"], point[name]) for point in curves if name in point]
        axes.plot(*zip(*points, strict=True), lw=0.8, marker="." if len(points) < 20 else None)
        axes.set(title=name.replace("_", " "), xlabel="Step")
    return _saved(figure)


def timelines(
    rows: Sequence[tuple[str, Array, Array]],
    names: Sequence[str],
    time_label: str,
    format: Literal["png", "svg"] = "png",
) -> bytes:
    """A bar for each (name, times, stages), coloured by stage."""
    colours = colormaps["viridis"](np.linspace(0, 1, len(names)))
    with_white = np.vstack([colours, [1, 1, 1, 1]])  # For stage -1, which is no answer.
    figure = _figure(8, max(1 + 0.2 * len(names), 1 + 0.16 * len(rows)))
    axes = figure.subplots()
    for y, (_, times, stages) in enumerate(rows):
        firsts = np.flatnonzero(np.diff(stages, prepend=-2))
        step = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 1
        widths = np.diff(times[firsts], append=times[-1] + step)
        spans = list(zip(times[firsts], widths, strict=True))
        axes.broken_barh(spans, (y - 0.4, 0.8), facecolors=with_white[stages[firsts]])
    axes.set_yticks(range(len(rows)), [_literal(name) for name, *_ in rows], fontsize=7)
    axes.set(xlabel=time_label, ylim=(len(rows) - 0.5, -0.5))
    patches = [Patch(color=c, label=_literal(n)) for c, n in zip(colours, names, strict=True)]
    figure.legend(handles=patches, loc="outside right upper", frameon=False)
    return _saved(figure, format)
