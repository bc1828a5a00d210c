"""The pages and tables of `forecast`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.data.tables import write_table
from morphogen.data.timelapse import Array, as_rgb, evenly
from morphogen.evaluation.verdict import Answer
from morphogen.forecasting.forecaster import Forecast
from morphogen.forecasting.onsets import Onset
from morphogen.forecasting.skill import Skill
from morphogen.report.pages import render, strip, write_page

PAGE = "forecast.html"
_SPECIMENS = 16
_FUTURES = 4
_COLUMNS = 12
_REAL_COLUMNS = 5  # At least, where there are that many real frames.
_REAL_COLOUR = (26, 127, 75)
_MADE_COLOUR = (201, 138, 0)
_LISTED_NOTES = 20


@dataclass(frozen=True)
class _Specimen:
    name: str
    times: list[float]
    rows: list[tuple[str, str]]  # Each a title and a picture.
    onsets: list[Onset]


class Gallery:
    """Keeps pictures of an even spread of `count` specimens, as they pass by."""

    def __init__(self, count: int, timed: bool) -> None:
        self.count = count
        self.timed = timed
        self.specimens: list[_Specimen] = []
        self._wanted = set(evenly(count, min(count, _SPECIMENS)).tolist())
        self._passed = 0

    def add(self, forecast: Forecast, truth: Array | None = None) -> None:
        """`truth` has what really happened at the times that were forecast."""
        if self._passed in self._wanted:
            self.specimens.append(_specimen(forecast, truth))
        self._passed += 1


def _specimen(forecast: Forecast, truth: Array | None) -> _Specimen:
    columns = _columns(forecast.real)
    real = forecast.real[columns]
    rows = []
    if truth is not None:
        happened = np.concatenate([forecast.source.frames, truth])[columns]
        rows.append(("What happened", _picture(happened, np.ones_like(real))))
    for number, frames in enumerate(forecast.frames[:_FUTURES], 1):
        rows.append((f"Future {number}", _picture(frames[columns], real)))
    return _Specimen(forecast.source.name, forecast.times[columns].tolist(), rows, forecast.onsets)


def _columns(real: Array) -> Array:
    """The frames to show, with the last real one and the last one made among them."""
    recorded = np.flatnonzero(real)[::-1]
    made = np.flatnonzero(~real)[::-1]
    made_count = min(len(made), _COLUMNS - min(len(recorded), _REAL_COLUMNS))
    real_count = min(len(recorded), _COLUMNS - made_count)
    chosen = [recorded[evenly(len(recorded), real_count)], made[evenly(len(made), made_count)]]
    return np.sort(np.concatenate(chosen))


def _picture(frames: Array, real: Array) -> str:
    """The frames in a row, over a bar whose colour says which are real."""
    count, side = frames.shape[:2]
    colours = np.where(real[:, None], _REAL_COLOUR, _MADE_COLOUR).astype(np.uint8)
    bars = np.broadcast_to(colours[:, None, None], (count, max(2, side // 20), side, 3))
    return strip(np.concatenate([as_rgb(frames), bars], 1))


def write_forecast_page(folder: Path, gallery: Gallery, notes: dict[str, str]) -> None:
    listed = list(notes.items())[:_LISTED_NOTES]
    content = {"gallery": gallery, "columns": _COLUMNS, "notes": listed, "noted": len(notes)}
    write_page(folder / PAGE, render("forecast.html", **content))


def write_check_page(folder: Path, gallery: Gallery, skill: Skill, answers: list[Answer]) -> None:
    content = {"gallery": gallery, "columns": _COLUMNS, "skill": skill, "verdict": answers}
    write_page(folder / PAGE, render("forecast_check.html", **content))


def write_onsets(path: Path, onsets: Sequence[Onset], timed: bool) -> None:
    header = ["source", "stage", "observed", "onset", "low", "high", "time_unit"]
    header += ["level", "reached", "note"]

    def rows() -> Iterable[list[object]]:
        for onset in onsets:
            cells = [onset.source, onset.stage, "yes" if onset.observed else "no"]
            times = [onset.time, onset.low, onset.high, "hours" if timed else "frames"]
            yield [*cells, *times, onset.level, onset.reached, onset.note]

    write_table(path, header, rows())


def write_notes(path: Path, notes: dict[str, str]) -> None:
    write_table(path, ["source", "reason"], notes.items())
