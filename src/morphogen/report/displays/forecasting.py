"""Forecasts, and their check."""

from collections.abc import Iterator, Sequence
from functools import partial

from morphogen.forecasting.forecaster import Forecast
from morphogen.forecasting.outputs import Forecasts
from morphogen.forecasting.skill import Skill
from morphogen.report.displays.data import frame_rows
from morphogen.report.displays.display import (
    Display,
    Row,
    Strip,
    Table,
    counted,
    display,
    flat,
    spread,
    strip_of,
)

_MARKED = "A time with * is a recorded frame. The others are generated."


@display.register
def _forecasts(result: Forecasts) -> Display:
    if result.skill:
        title = f"Forecast check on {counted(result.skill.sequences, 'sequence')}"
        tables: dict[str, Table] = {
            "skill": partial(_skill, result.skill),
            "verdict": lambda: map(flat, result.verdict),
        }
        return Display(title, list(map(str, result.verdict)), tables=tables)
    specimens = result.specimens
    where = f"of {counted(len(specimens), 'sequence')}" if specimens else "written to a folder"
    return _display(
        f"Forecasts {where}", specimens, [(one, 0) for one in spread(specimens)], result
    )


@display.register
def _forecast(one: Forecast) -> Display:
    futures = f"{counted(len(one.frames), 'future')} of {counted(len(one.times), 'frame')}"
    shown = [(one, sample) for sample in spread(range(len(one.frames)))]
    return _display(f"Forecast of {one.source.name}: {futures}", [one], shown, one)


def _display(
    title: str,
    specimens: Sequence[Forecast],
    shown: Sequence[tuple[Forecast, int]],
    result: Forecast | Forecasts,
) -> Display:
    def frames() -> Iterator[Row]:
        return frame_rows((future for one in specimens for future in one.time_lapses()), "time")

    def onsets() -> Iterator[Row]:
        return map(flat, result.onsets)

    return Display(
        title,
        [_MARKED] if shown else [],
        lambda: [_strip(*pair) for pair in shown],
        tables={"onsets": onsets, "frames": frames}
        if result.onsets
        else {"frames": frames, "onsets": onsets},
        shows_table=bool(result.onsets),
    )


def _strip(one: Forecast, sample: int) -> Strip:
    marks = zip(one.real, one.stages[sample], strict=True)
    stages = [f"* {stage}" if real else stage for real, stage in marks]
    name = f"{one.source.name}, future {sample + 1}"
    return strip_of(name, one.frames[sample], one.times, stages)


def _skill(skill: Skill) -> Iterator[Row]:
    for measure, comparison in skill.scores.items():
        for method, error in comparison.errors.items():
            ratio = comparison.ratios.get(method)
            parts = {"ratio": ratio.value, "low": ratio.low, "high": ratio.high} if ratio else {}
            yield {"measure": measure, "method": method, "error": error, **parts}
