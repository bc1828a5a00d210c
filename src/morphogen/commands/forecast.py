import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from morphogen.data.loading import Data
from morphogen.data.options import ReadOptions
from morphogen.data.summary import warn_of
from morphogen.data.timelapse import Array
from morphogen.data.writing import WRITERS
from morphogen.errors import require_choice, require_range
from morphogen.evaluation.features import Dino
from morphogen.evaluation.records import Training
from morphogen.forecasting.cases import choose_cases
from morphogen.forecasting.forecaster import Forecast, Forecaster
from morphogen.forecasting.outputs import Forecasts, write_forecasts
from morphogen.forecasting.schedule import checked_hours, schedules
from morphogen.forecasting.skill import skill_of, try_case
from morphogen.forecasting.verdict import verdict
from morphogen.report import forecast as report
from morphogen.storage import Manifest, PathLike, output_folder, write_json
from morphogen.synthesis.run import Run
from morphogen.synthesis.settings import MAX_SEED

MOST_SAMPLES = 200
T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class CheckManifest(Manifest):
    kind = "forecast check"

    seed: int


@dataclass(frozen=True)
class _Request:
    hours: Array
    samples: int
    seed: int
    format: str


def forecast(
    run: PathLike | Run,
    data: Data,
    out: PathLike | None = None,
    *,
    hours: Sequence[float] = (),
    samples: int = 8,
    check: bool = False,
    format: str = "png",
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Forecasts:
    """Continue each real sequence of DATA, or fill its gaps.

    Args:
        run: A run of the default recipe, or its folder.
        data: The real sequences. One frame is enough. Arrays have no times, so for a run that
            knows hours they need `read=ReadOptions(interval=...)`.
        out: A new folder for the futures, as DATA, and a page. Without it they are returned.
        hours: The times to make. By default, up to the usual end of the training data.
        samples: Futures for each sequence.
        check: Instead, hide the ends of complete sequences and score the forecasts of them.
        format: Of the frames in `out`: png, tiff, mp4, gif or npz.

    Returns:
        The futures, each specimen's likely onsets, and after a check its skill and verdict.

    Raises:
        MorphogenError: The run cannot forecast, the data's times or channels do not fit it, there
            is nothing to forecast or to check, or `out` is taken.
    """
    require_range("--samples", samples, 2 if check else 1, MOST_SAMPLES)
    require_range("--seed", seed, 0, MAX_SEED)
    require_choice("--format", format, tuple(WRITERS))
    with output_folder(Path(out)) if out is not None else nullcontext() as folder:
        model = run if isinstance(run, Run) else Run(run, device)
        forecaster = Forecaster(model, data, read)
        if not model.manifest.finished:
            log.warning("%s is not fully trained. Repeat its train command.", model.folder)
        asked = checked_hours(hours, forecaster.horizon, forecaster.clock)
        request = _Request(asked, samples, seed, format)
        result = (_check if check else _continue)(forecaster, request, folder)
    if out is not None:
        log.info("Open %s", Path(out) / report.PAGE)
    return result


def _continue(forecaster: Forecaster, request: _Request, folder: Path | None) -> Forecasts:
    dataset = forecaster.dataset
    recorded = [forecaster.times_of(index) for index in range(len(dataset))]
    planned = schedules(recorded, request.hours, forecaster.horizon, forecaster.clock)
    notes = {s.name: plan.note for s, plan in zip(dataset, planned, strict=True) if plan.note}
    work = [(index, plan.times) for index, plan in enumerate(planned) if plan.times is not None]
    result = Forecasts(notes=notes)
    gallery = report.Gallery(len(work), forecaster.clock.timed)

    def forecasts() -> Iterator[Forecast]:
        for index, times in _with_progress(work, "Forecasting"):
            source = forecaster.sequence(index)
            made = forecaster.forecast(source, times, request.samples, request.seed)
            result.onsets.extend(made.onsets)
            if folder:
                gallery.add(made)
            yield made

    if folder:
        write_forecasts(folder, forecaster, forecasts(), request.format, request.seed)
        report.write_forecast_page(folder, gallery, notes)
        if result.onsets:
            report.write_onsets(folder / "likely-onsets.csv", result.onsets, gallery.timed)
        if notes:
            report.write_notes(folder / "not-forecast.csv", notes)
    else:
        result.specimens.extend(forecasts())
    log.info("Forecast %d of %d sequences.", len(work), len(dataset))
    warn_of("Not forecast, or not at every hour", [f"{n} ({why})" for n, why in notes.items()])
    return result


def _check(forecaster: Forecaster, request: _Request, folder: Path | None) -> Forecasts:
    run = forecaster.run
    cases, notes = choose_cases(forecaster, request.hours)
    gallery = report.Gallery(len(cases), forecaster.clock.timed)
    dino = Dino(run.runtime)
    scores = []
    for case in _with_progress(cases, "Checking"):
        trial = try_case(forecaster, case, dino, request.samples, request.seed)
        scores.append(trial.scores)
        gallery.add(trial.forecast, trial.truth)
    groups = forecaster.dataset.groups[[case.index for case in cases]]
    skill = skill_of(scores, groups, request.samples, notes)
    answers = verdict(skill, Training.of(run))
    for line in (*notes, *answers):
        log.info("%s", line)
    if folder:
        content = asdict(skill) | {"verdict": [asdict(answer) for answer in answers]}
        write_json(folder / "check.json", content)
        report.write_check_page(folder, gallery, skill, answers)
        CheckManifest(seed=request.seed).write(folder)
    return Forecasts(skill=skill, verdict=answers)


def _with_progress(items: Sequence[T], title: str) -> Iterable[T]:
    console = Console(stderr=True)
    if console.is_terminal and log.isEnabledFor(logging.INFO):
        return track(items, title, console=console, transient=True)
    return items
