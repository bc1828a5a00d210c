"""The plots of `tempo`. Draw and save them inside `matplotlib.rc_context(STYLE)`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from morphogen.ageing.results import Specimen, Tempo
from morphogen.data.timelapse import evenly
from morphogen.stats.intervals import Estimate

INK = "#1d2329"
GREY = "#58626d"
RED = "#c0362c"
STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Text stays text, in both formats, for editing.
    "svg.fonttype": "none",
    "svg.hashsalt": "morphogen",
    "text.parse_math": False,  # Dollar signs in names are no formula.
}
WIDTH = 10.5  # Inches, which fill the page at the size of its text.
# Okabe and Ito's colours, which colour-blind readers can tell apart, after grey for the reference.
COLOURS = (GREY, "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#6a51a3")
_MOST_PANELS = 4  # In a row.
_MOST_LINES = 60  # Of one condition.
_MOST_POINTS = 120  # Of one line.
_MOST_NAMED = 30  # Specimens that get a row each.
_LONGEST_LABEL = 28


def label(text: str) -> str:
    """Text that fits a figure, and that XML can hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def shown_conditions(result: Tempo, most: int = len(COLOURS)) -> list[str]:
    """The reference and the others or, of too many, a spread from the slowest to the fastest."""
    reference, *others = result.conditions
    if len(others) >= most:
        others.sort(key=lambda name: np.nan_to_num(result.conditions[name].tempo.value))
        others = [others[index] for index in evenly(len(others), most - 1)]
    return [reference, *others]


def members(result: Tempo, condition: str) -> list[Specimen]:
    return [specimen for specimen in result.specimens if specimen.condition == condition]


def age_against_time(result: Tempo) -> Figure:
    """A panel for each condition, with a line for each specimen."""
    names = shown_conditions(result)
    rows = math.ceil(len(names) / _MOST_PANELS)
    columns = math.ceil(len(names) / rows)
    figure = Figure((WIDTH, 0.5 + 3.1 * rows))
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, name, colour in zip(panels, names, COLOURS, strict=False):
        own = members(result, name)
        opacity = float(np.clip(3 / np.sqrt(len(own)), 0.3, 0.8))
        for index in evenly(len(own), min(len(own), _MOST_LINES)):
            _age_line(axes, own[index], colour if result.by else COLOURS[1], opacity)
        axes.plot(*[[result.start, result.end]] * 2, color=INK, dashes=(4, 3), lw=1.3, zorder=3)
        axes.set_title(_title(result, name))
        axes.tick_params(labelbottom=True)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    # Ages far beyond the course are extrapolated, and would squeeze the rest.
    span = result.end - result.start
    panels[0].set_ylim(result.start - 0.06 * span, result.end + 0.15 * span)
    figure.supxlabel(f"Time ({result.unit})", size="medium")
    figure.supylabel(f"Developmental age ({result.unit})", size="medium")
    return figure


def _title(result: Tempo, name: str) -> str:
    return label(name) + " (reference)" * (name == result.reference) if result.by else ""


def _age_line(axes: Axes, specimen: Specimen, colour: str, opacity: float) -> None:
    shown = evenly(len(specimen.times), min(len(specimen.times), _MOST_POINTS))
    line = specimen.times[shown], specimen.ages[shown]
    if specimen.abnormal:
        axes.plot(*line, color=RED, lw=1, alpha=0.8)
        axes.plot(specimen.left_at, specimen.ages[-1], "x", color=RED, mew=1.6, zorder=4)
    else:
        axes.plot(*line, color=colour, lw=0.9, alpha=opacity)


def specimen_dots(result: Tempo) -> Figure:
    """Each specimen's tempo and delay, beside its condition's interval."""
    normal = [specimen for specimen in result.specimens if specimen.tempo > 0]
    by_name = len(result.conditions) == 1 and len(normal) <= _MOST_NAMED
    names = shown_conditions(result)
    height = 0.26 * len(normal) if by_name else 0.75 * len(names)
    figure = Figure((WIDTH, 1 + height))
    tempos, delays = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    if by_name:
        normal.sort(key=lambda specimen: specimen.tempo)
        titles = [label(specimen.sequence) for specimen in normal]
        tempos.plot([s.tempo for s in normal], range(len(normal)), "o", color=COLOURS[1])
        delays.plot([s.delay for s in normal], range(len(normal)), "o", color=COLOURS[1])
    else:
        titles = [label(name) for name in names]
        for row, name in enumerate(names):
            own = [specimen for specimen in normal if specimen.condition == name]
            condition = result.conditions[name]
            colour = COLOURS[row if result.by else 1]
            _swarm(tempos, row, [s.tempo for s in own], condition.tempo, colour)
            _swarm(delays, row, [s.delay for s in own], condition.delay, colour)
    tempos.set_yticks(range(len(titles)), titles)
    tempos.set(ylim=(len(titles) - 0.4, -0.6), xlabel="Tempo (1 is the reference's)")
    _ratio_axis(tempos, [specimen.tempo for specimen in normal])
    delays.set_xlabel(f"Delay ({result.unit})")
    span = result.end - result.start
    low, high = delays.get_xlim()
    delays.set_xlim(np.clip(low, -span, -0.05 * span), np.clip(high, 0.05 * span, span))
    for axes, usual in ((tempos, 1), (delays, 0)):
        axes.axvline(usual, color=INK, dashes=(4, 3), lw=1, zorder=0)
    return figure


def _swarm(axes: Axes, row: int, values: Sequence[float], estimate: Estimate, colour: str) -> None:
    jitter = np.random.default_rng(0).uniform(-0.3, 0.12, len(values))
    size = 3.5 if len(values) > _MOST_NAMED else 6
    axes.plot(values, row + jitter, "o", color=colour, ms=size, mew=0, alpha=0.6)
    _interval(axes, row + 0.28, estimate, INK)


def _interval(axes: Axes, row: float, estimate: Estimate, colour: str) -> None:
    bounds = [estimate.low, estimate.value, estimate.high]
    axes.plot(bounds, [row] * 3, color=colour, lw=2, solid_capstyle="butt")
    axes.plot(estimate.value, row, "D", color=colour, ms=5)


def _ratio_axis(axes: Axes, tempos: Sequence[float]) -> None:
    """Logarithmic, so that half and twice lie equally far from 1."""
    low = min([0.85, *tempos]) / 1.08
    high = max([1.15, *tempos]) * 1.08
    axes.set(xscale="log", xlim=(low, high))
    is_wide = high / low > 3
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 3, 5, 7)) if is_wide else MaxNLocator(7, steps=(1, 2, 5))
    )
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def stage_onsets(result: Tempo) -> Figure:
    """Each condition's median onset of each stage, with its interval."""
    names = shown_conditions(result)
    stages = list(dict.fromkeys(onset.stage for onset in result.onsets))
    figure = Figure((WIDTH, 1 + len(stages) * (0.25 + 0.1 * len(names))))
    axes = figure.subplots()
    for onset in result.onsets:
        if onset.condition in names:
            place = names.index(onset.condition)
            row = stages.index(onset.stage) + 0.7 * ((place + 0.5) / len(names) - 0.5)
            _interval(axes, row, onset.onset, COLOURS[place])
    axes.set_yticks(range(len(stages)), [label(stage) for stage in stages])
    axes.set_yticks(np.arange(len(stages) - 1) + 0.5, minor=True)
    axes.tick_params("y", which="both", length=0)
    axes.grid(axis="y", which="minor", color="#e6e9ec")
    axes.set(ylim=(len(stages) - 0.5, -0.5), xlabel=f"Median onset ({result.unit})", ylabel="Stage")
    if result.by:
        keys = [Line2D([], [], color=colour, marker="D", ms=5) for colour in COLOURS[: len(names)]]
        figure.legend(keys, [f" {label(name)}" for name in names], loc="outside right upper")
    return figure
