"""The evaluation report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.data.timelapse import evenly
from morphogen.evaluation.features import Clips
from morphogen.evaluation.records import Judgement, Result
from morphogen.evaluation.resampling import Estimate
from morphogen.evaluation.verdict import Answer, verdict
from morphogen.report import figures
from morphogen.report.meanings import MEASURES, TRAITS
from morphogen.report.pages import render, save_plot, strip, write_page

_PLAYING = 12
_LISTED = 4


@dataclass(frozen=True)
class _Strip:
    name: str
    url: str


@dataclass(frozen=True)
class _Section:
    """What the page shows of one candidate."""

    name: str
    is_run: bool
    verdict: list[Answer]
    playing: list[_Strip]
    worst: list[_Strip]
    unsteady: list[_Strip]
    pairs: list[tuple[_Strip, _Strip, float]]  # With the nearest real sequence, and how near.
    curves: str | None


@dataclass(frozen=True)
class _Row:
    title: str
    meaning: str
    missing: str | None
    cells: list[tuple[str, str]]  # Each a value, and the small print under it.


def write_report(folder: Path, judgement: Judgement) -> None:
    """report.html, and its plots as figures/*.svg."""
    lasting = {f"lasting_{trait}": words for trait, words in TRAITS.items()}
    page = render(
        "evaluation.html",
        judgement=judgement,
        real=_playing(judgement.real),
        sections=[_section(folder, judgement, index) for index in range(len(judgement.results))],
        plots=_stage_plots(folder, judgement),
        traits=_table(judgement, lasting),
        table=_table(judgement, MEASURES),
    )
    write_page(folder / "report.html", page)


def _table(judgement: Judgement, measures: dict[str, tuple[str, str]]) -> list[_Row]:
    columns = [*(result.generated for result in judgement.results), judgement.baseline]
    rows = []
    for name, (title, meaning) in measures.items():
        if name in judgement.baseline:
            rows.append(_Row(title, meaning, None, [_cell(found.get(name)) for found in columns]))
        elif name in judgement.missing:
            rows.append(_Row(title, meaning, judgement.missing[name], []))
    return rows


def _cell(estimate: Estimate | None) -> tuple[str, str]:
    if estimate is None:
        return "", "All sequences are alike."
    digits = sum(estimate.high < limit for limit in (100, 10, 0.1))
    interval = f"{estimate.low:,.{digits}f} to {estimate.high:,.{digits}f}"
    return f"{estimate.value:,.{digits}f}", f"{interval}, n = {estimate.sequences}"


def _stage_plots(folder: Path, judgement: Judgement) -> list[str]:
    if not judgement.judge:
        return []
    sets = {"Real data": judgement.judge.real_stages.numpy()}
    for result in judgement.results:
        if result.stages is not None:
            sets[f"{result.candidate.name} "] = result.stages  # Even if it is called "Real data".
    return [
        save_plot(folder, "mean-stages", figures.mean_stages(sets, judgement.stage_names)),
        save_plot(folder, "stage-shares", figures.stage_shares(sets, judgement.stage_names)),
    ]


def _section(folder: Path, judgement: Judgement, index: int) -> _Section:
    result = judgement.results[index]
    values = result.per_sequence
    training = result.candidate.training
    curves = None
    if training and training.curves:
        plot = figures.training_curves(training.curves)
        curves = save_plot(folder, f"training-curves-{index + 1}", plot)
    return _Section(
        name=result.candidate.name,
        is_run=training is not None,
        verdict=verdict(judgement, result),
        playing=_playing(result.clips),
        worst=_highest(result.clips, values.get("oddness", [])),
        unsteady=_highest(result.clips, values.get("unsteadiness", [])),
        pairs=_nearest_pairs(judgement, result),
        curves=curves,
    )


def _nearest_pairs(judgement: Judgement, result: Result) -> list[tuple[_Strip, _Strip, float]]:
    real = Clips(judgement.whole_real, judgement.real.frames)
    distances = result.per_sequence.get("nearest_distance", [])
    pairs = []
    for index in np.argsort(distances)[:_LISTED]:
        nearest = result.per_sequence["nearest_real"][index]
        pairs.append((_strip(result.clips, index), _strip(real, nearest), distances[index]))
    return pairs


def _strip(clips: Clips, index: int) -> _Strip:
    return _Strip(clips.dataset[index].name, strip(clips.clip(index)))


def _playing(clips: Clips) -> list[_Strip]:
    return [_strip(clips, index) for index in evenly(len(clips), min(_PLAYING, len(clips)))]


def _highest(clips: Clips, scores: Sequence[float]) -> list[_Strip]:
    return [_strip(clips, index) for index in np.argsort(scores)[::-1][:_LISTED]]
