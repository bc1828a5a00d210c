"""A figure of sequences in rows, with time running to the right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.textpath import TextPath

from morphogen.data.timelapse import Array, as_rgb
from morphogen.report.saving import STYLE, figure_bytes, label

_FONT = 7  # Points: the usual size for lettering in a journal's figure.
_LINE = 0.135  # Inches, for a line of it.
_GAP = 0.03
_MARGIN = 0.06
_WIDEST_PANEL = 1.6
_BAR_SHARE = 0.4  # Of a frame's width, at most.
_SCREEN_DPI = 130


@dataclass(frozen=True, eq=False)
class Panel:
    frame: Array | None  # Bytes (H, W, C), or None where there is no frame.
    time: str = ""
    stage: str = ""


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    panels: Sequence[Panel]
    pixels: int  # The width of a source frame.
    micrometres: float | None  # The width of one of its pixels.


class Montage(Figure):
    """A Matplotlib figure that notebooks show, with or without pyplot."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png", _SCREEN_DPI)


def draw_montage(rows: Sequence[Row], width: float, note: str) -> Montage:
    """`width` is in inches. It is less where few columns would make the frames huge."""
    columns = max(len(row.panels) for row in rows)
    frames = [panel.frame for row in rows for panel in row.panels if panel.frame is not None]
    left = 2 * _MARGIN + max(_text_width(label(row.name)) for row in rows)
    side = float(np.clip((width - left - _MARGIN) / columns - _GAP, 0.2, _WIDEST_PANEL))
    tall = side * max(frame.shape[0] / frame.shape[1] for frame in frames)
    has_stages = any(panel.stage for row in rows for panel in row.panels)
    times = [[panel.time for panel in row.panels] for row in rows]
    shows_times = [index == 0 or times[index] != times[index - 1] for index in range(len(rows))]
    row_height = tall + _GAP + (_LINE + _GAP) * has_stages
    height = 2 * _MARGIN + len(rows) * row_height + _LINE * (sum(shows_times) + bool(note))
    with rc_context(STYLE | {"font.size": _FONT, "figure.constrained_layout.use": False}):
        figure = Montage((left + columns * (side + _GAP) + _MARGIN, height))
        inches = figure.dpi_scale_trans
        top = height - _MARGIN
        for index, row in enumerate(rows):
            top -= _LINE * shows_times[index]
            name = label(row.name)
            figure.text(
                left - _MARGIN, top - tall / 2, name, ha="right", va="center", transform=inches
            )
            pictured = []
            for column, panel in enumerate(row.panels):
                box = np.array([left + column * (side + _GAP), top - tall, side, tall])
                axes = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
                _draw_panel(axes, panel, shows_times[index], side)
                pictured += [] if panel.frame is None else [axes]
            scale = (row.pixels, row.micrometres)
            is_new_scale = index == 0 or scale != (
                rows[index - 1].pixels,
                rows[index - 1].micrometres,
            )
            if pictured and is_new_scale:
                _draw_scale_bar(pictured[0], row)
            top -= row_height
        if note:
            figure.text(left, _MARGIN, note, style="italic", transform=inches)
    return figure


def _text_width(text: str) -> float:
    """In inches."""
    outline = TextPath((0, 0), f"|{text}".replace("$", r"\$"), size=_FONT)
    return float(np.ptp(np.asarray(outline.vertices)[:, 0]) / 72)


def _draw_panel(axes: Axes, panel: Panel, shows_time: bool, side: float) -> None:
    axes.set_axis_off()
    if panel.frame is not None:
        axes.imshow(as_rgb(panel.frame), interpolation="antialiased")
    for text, y, offset, anchor in (
        (panel.time if shows_time else "", 1, 1.5, "bottom"),
        (label(panel.stage), 0, -2.5, "top"),
    ):
        if text:
            axes.annotate(
                text,
                (0.5, y),
                (0, offset),
                xycoords="axes fraction",
                textcoords="offset points",
                ha="center",
                va=anchor,
                fontsize=_FONT * min(1, side / _text_width(text)),
            )


def round_length(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(digit * power for digit in (1, 2, 5) if digit == 1 or digit * power <= most)


def _draw_scale_bar(axes: Axes, row: Row) -> None:
    span = row.pixels * (row.micrometres or 1)
    length = round_length(_BAR_SHARE * span)
    text = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    bar = Rectangle((0.05, 0.05), length / span, 0.03, transform=axes.transAxes, gid="scale-bar")
    bar.set(facecolor="white", edgecolor="black", linewidth=0.3)
    axes.add_patch(bar)
    box = {"facecolor": "black", "alpha": 0.55, "pad": 0.8, "linewidth": 0}
    shown = text if row.micrometres else f"{length:g} px"
    size = _FONT - 1
    axes.text(
        0.06, 0.11, shown, color="white", size=size, va="bottom", bbox=box, transform=axes.transAxes
    )
