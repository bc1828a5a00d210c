"""A blind test's page for raters, and the report on their answers."""

import base64
import io
import math
from pathlib import Path

import msgspec
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

from morphogen.blinding.results import CHANCE, BlindTest, percent
from morphogen.data.timelapse import Array, as_rgb
from morphogen.report.pages import data_url, render, write_page
from morphogen.report.saving import STYLE, figure_bytes, label
from morphogen.storage import atomic_file

PAGE = "blind.html"
RESULTS = "results.html"
_CLIPS_LISTED = 10


def write_rater_page(path: Path, study: str, clips: Array) -> None:
    """`clips` are (N, T, H, W, C), and nothing else is known here, so nothing else can leak.

    Each moment of all clips is one lossless picture. A file for each would differ in size: noise,
    which generators smooth away, packs badly.
    """
    count, frames, side, _, channels = clips.shape
    columns = math.ceil(math.sqrt(count))
    sheets = []
    for moment in range(frames):
        sheet = np.zeros((math.ceil(count / columns) * side, columns * side, channels), np.uint8)
        for index, frame in enumerate(clips[:, moment]):
            row, column = divmod(index, columns)
            sheet[row * side : (row + 1) * side, column * side : (column + 1) * side] = frame
        buffer = io.BytesIO()
        Image.fromarray(sheet[..., 0] if channels == 1 else as_rgb(sheet)).save(buffer, "PNG")
        sheets.append(data_url(buffer.getvalue()))
    settings = {"study": study, "count": count, "side": side, "columns": columns}
    write_page(path, render("blind.html", settings=settings, sheets=sheets))


def write_results(folder: Path, test: BlindTest) -> None:
    """These replace the results of earlier answers."""
    with rc_context(STYLE):
        plot = figure_bytes(mistakes_figure(test), "svg")
    misleading = [clip for clip in test.clips if clip.mistaken]
    misleading.sort(key=lambda clip: -clip.mistaken / clip.answers)
    page = render(
        "blind_results.html",
        test=test,
        plot="data:image/svg+xml;base64," + base64.b64encode(plot).decode(),
        misleading=misleading[:_CLIPS_LISTED],
        percent=percent,
    )
    figures = {name: value for name, value in vars(test).items() if not isinstance(value, Path)}
    contents = {
        "results.json": msgspec.json.format(msgspec.json.encode(figures)),
        "results.svg": plot,
        RESULTS: page.encode(errors="replace"),
    }
    for name, content in contents.items():
        with atomic_file(folder / name) as partial:
            partial.write_bytes(content)


def mistakes_figure(test: BlindTest) -> Figure:
    assert test.overall is not None
    rows = [("All raters", test.overall), *test.raters.items()]
    figure = Figure((7, 1.1 + 0.3 * len(rows)))
    axes = figure.subplots()
    for y, (_, mistakes) in enumerate(rows):
        share = mistakes.mistaken
        colour = "#58626d" if y else "#0072b2"
        axes.plot([share.low, share.high], [y, y], color=colour)
        axes.plot(share.value, y, "o", color=colour, clip_on=False)
    axes.axvline(CHANCE, color="#c0362c", linestyle=":")
    axes.set_yticks(range(len(rows)), [label(name) for name, _ in rows])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("Answers mistaken, with 95% intervals (the dotted line is guessing)")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
