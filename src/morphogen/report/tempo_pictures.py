"""The specimens themselves: side by side, abnormal, and as they were measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from morphogen.ageing.fates import Fate
from morphogen.ageing.region import Region
from morphogen.ageing.results import Specimen, Tempo
from morphogen.ageing.wording import time_digits
from morphogen.data.timelapse import Array, Dataset, as_rgb, evenly
from morphogen.report.pages import strip
from morphogen.report.tempo_figures import GREY, WIDTH, label, shown_conditions

_MOST_ROWS = 5
_COLUMNS = 8
_MOST_ABNORMAL = 12
_MEASURED_EXAMPLES = 12
_TYPICAL = 0.25  # The share of a condition that is nearest to its line.


@dataclass(frozen=True)
class Shot:
    """One frame on the page."""

    picture: str
    time: float
    off_course: bool


def exemplars(result: Tempo) -> list[tuple[str, int]]:
    """A title and a specimen for each condition or, with one, for its slowest and fastest."""
    specimens = result.specimens
    normal = [index for index, one in enumerate(specimens) if one.fate == Fate.NORMAL]
    if len(result.conditions) == 1:
        normal.sort(key=lambda index: specimens[index].tempo)
        picks = {normal[len(normal) // 2]: "Median", normal[0]: "Slowest", normal[-1]: "Fastest"}
        return [(f"{rank}\n{label(specimens[i].sequence)}", i) for i, rank in picks.items()]
    rows = []
    for name in shown_conditions(result, _MOST_ROWS):
        own = [index for index in normal if specimens[index].condition == name]
        own.sort(key=lambda index: _distance_from_line(result, specimens[index]))
        typical = own[: 1 + int(_TYPICAL * len(own))]
        if typical:
            index = max(typical, key=lambda index: specimens[index].times[-1])
            rows.append((f"{label(name)}\n{label(specimens[index].sequence)}", index))
    return rows


def _distance_from_line(result: Tempo, specimen: Specimen) -> float:
    condition = result.conditions[specimen.condition]
    lag = (specimen.delay - condition.delay.value) / (result.end - result.start)
    return float(abs(np.log(specimen.tempo / condition.tempo.value)) + 2 * abs(lag))


def side_by_side(result: Tempo, dataset: Dataset, by_age: bool) -> Figure:
    """A row for each exemplar, at equal times or at equal ages. The other is under each frame."""
    rows = exemplars(result)
    specimens = [result.specimens[index] for _, index in rows]
    clocks = [one.ages if by_age else one.times for one in specimens]
    first = max(result.start, min(clock[0] for clock in clocks))
    last = min(result.end, max(clock[-1] for clock in clocks))
    moments = np.linspace(first, last, min(_COLUMNS, max(map(len, clocks))))
    if not by_age:  # Name times at which frames were taken.
        taken = np.concatenate(clocks)
        moments = np.unique([taken[np.abs(taken - moment).argmin()] for moment in moments])
    digits = time_digits(result)
    missing = "not seen at\nthis age" if by_age else "not filmed"
    unit = " h" if result.unit == "hours" else ""
    figure = Figure((WIDTH, 0.3 + 1.33 * len(rows)))
    grid = figure.subplots(len(rows), _COLUMNS, squeeze=False)
    for panels, (title, index), one, clock in zip(grid, rows, specimens, clocks, strict=True):
        for axes in panels:
            axes.set(xticks=[], yticks=[], frame_on=False, box_aspect=1)
        panels[0].set_ylabel(title, rotation=0, ha="right", va="center")
        for axes, moment in zip(panels, moments, strict=False):
            frame = _frame_at(clock, moment, slack=0.5 * (last - first) / (_COLUMNS - 1))
            if frame is None:
                axes.text(0.5, 0.5, missing, ha="center", va="center", color=GREY, size=8)
                continue
            axes.imshow(as_rgb(_frames(dataset, index, [frame])[0]), interpolation="none")
            other = f"at {one.times[frame]:z.{digits}f}"
            other = other if by_age else f"age {one.ages[frame]:z.{digits}f}"
            axes.set_xlabel(other + unit, size=8, color=GREY, labelpad=2)
    for axes, moment in zip(grid[0], moments, strict=False):
        heading = "Age" if by_age else "At"
        axes.set_title(f"{heading} {moment:z.{digits}f}{unit}", loc="center", size=10)
    return figure


def _frame_at(clock: Array, moment: float, slack: float) -> int | None:
    was_filmed = clock[0] - slack <= moment <= clock[-1] + slack
    return int(np.abs(clock - moment).argmin()) if was_filmed else None


def _frames(dataset: Dataset, sequence: int, frames: Sequence[int]) -> Array:
    return dataset.take(dataset.starts[sequence] + np.array(frames))


def abnormal_examples(result: Tempo, dataset: Dataset) -> list[tuple[Specimen, list[Shot]]]:
    """Some abnormal specimens of each fate and condition, with the frames around their leaving."""
    kinds: dict[tuple[Fate, str], list[int]] = {}
    for index, one in enumerate(result.specimens):
        if one.abnormal:
            kinds.setdefault((one.fate, one.condition), []).append(index)
    in_turn = sorted((turn, index) for kind in kinds.values() for turn, index in enumerate(kind))
    examples = []
    for _, index in in_turn[:_MOST_ABNORMAL]:
        one = result.specimens[index]
        left = int(np.searchsorted(one.times, one.left_at))
        frames = sorted({*evenly(len(one.times), _COLUMNS + 1).tolist(), max(0, left - 1), left})
        shots = [
            Shot(strip(picture[None]), float(one.times[frame]), frame >= left)
            for frame, picture in zip(frames, _frames(dataset, index, frames), strict=True)
        ]
        examples.append((one, shots))
    return examples


def measured_examples(dataset: Dataset, region: Region) -> str:
    """Views from early to late, dimmed where nothing is measured."""
    views = []
    moments = np.linspace(0, 1, _MEASURED_EXAMPLES)
    for index, moment in zip(evenly(len(dataset), _MEASURED_EXAMPLES), moments, strict=True):
        frame = _frames(dataset, index, [round(moment * (dataset.lengths[index] - 1))])
        view = region.view(frame, index)[0] * (0.35 + 0.65 * region.weights)
        views.append(view.transpose(1, 2, 0).astype(np.uint8))
    return strip(np.stack(views))
