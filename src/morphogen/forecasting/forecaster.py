"""A run and real DATA, matched to each other, and the forecasts that they give."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import warn_of, warn_of_notes
from morphogen.data.timelapse import Array, Dataset, TimeLapse
from morphogen.data.writing import to_bytes
from morphogen.errors import MorphogenError, require
from morphogen.forecasting.clock import clock_for
from morphogen.forecasting.intensity import on_scale_of
from morphogen.forecasting.onsets import Onset, onsets_of
from morphogen.forecasting.schedule import Horizon
from morphogen.notebook import Displayed
from morphogen.synthesis.run import Run
from morphogen.synthesis.settings import MAX_SEED

SOURCE = "source"
_USERS_SOURCE = "original source"  # Where a condition of that name goes.
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """The futures of one real sequence, each with the real frames in their places."""

    source: TimeLapse
    times: Array  # (T,)
    real: Array  # (T,): whether the frame was recorded.
    frames: Array  # (samples, T, H, W, C), uint8 in the run's intensity scale.
    stages: list[list[str]]  # For each sample and frame; "" where there is none.
    onsets: list[Onset]  # Empty unless the run has stage labels.
    source_is_synthetic: bool = False  # Then no frame may be written as a real one.

    def time_lapses(self) -> Iterator[TimeLapse]:
        """Each future as a sequence, in its source's group so that no split parts them."""
        conditions = {SOURCE: self.source.name}
        for title, value in self.source.conditions.items():
            conditions[_USERS_SOURCE if title.casefold() == SOURCE else title] = value
        marks = ["yes" if real and not self.source_is_synthetic else "no" for real in self.real]
        for number, (frames, stages) in enumerate(zip(self.frames, self.stages, strict=True), 1):
            yield TimeLapse(
                f"{self.source.name}-future{number}",
                frames,
                self.times,
                stages,
                self.source.group or self.source.name,
                conditions=conditions,
                frame_columns={"real": marks},
            )


class Forecaster:
    """Reads DATA as the run knows such data. All its times are users' times.

    Raises:
        MorphogenError: The run cannot forecast, or the data's times or channels do not fit it.
    """

    def __init__(self, run: Run, data: Data, read: ReadOptions | None = None) -> None:
        _require_able(run)
        read = read or ReadOptions()
        dataset = _loaded(run, data, read)
        warn_of_notes(dataset)
        self.run = run
        self.clock = clock_for(run, dataset, read.interval)
        self.horizon = Horizon.of(run, self.clock)
        self.dataset = on_scale_of(run, dataset, self.clock)
        self.labelled = run.manifest.labelled
        self.stage_names = run.manifest.stage_names if self.labelled else dataset.stage_names
        known = {name.casefold(): name for name in self.stage_names}
        self._spelling = {name: known.get(name.casefold(), "") for name in dataset.stage_names}
        unknown = [name for name, spelling in self._spelling.items() if not spelling]
        warn_of("Stages that the run does not know, whose frames count as unlabelled", unknown)

    def times_of(self, index: int | np.integer) -> Array:
        return self.dataset[int(index)].times * self.clock.data_unit

    def stages_of(self, index: int) -> list[str]:
        sequence = self.dataset[index]
        return [self._spelling.get(stage, "") for stage in sequence.stages or [""] * len(sequence)]

    def sequence(self, index: int, length: int | None = None) -> TimeLapse:
        """A real sequence, or its first `length` frames."""
        times = self.times_of(index)[:length]
        frames = self.dataset.take(self.dataset.starts[index] + np.arange(len(times)))
        stages = self.stages_of(index)[:length]
        return replace(self.dataset[index], frames=frames, times=times, stages=stages, files=())

    def forecast(self, source: TimeLapse, times: Array, samples: int, seed: int) -> Forecast:
        """`samples` futures of `source`, with new frames at `times`."""
        every_time = np.concatenate([source.times, times])
        order = every_time.argsort()
        real = order < len(source)
        frames = np.empty((samples, len(order), *source.frames.shape[1:]), np.uint8)
        frames[:, real] = source.frames
        stages = np.full((samples, len(order)), "", object)
        stages[:, real] = source.stages
        given = replace(
            source,
            times=self.clock.to_run(source.times),
            stages=source.stages if self.labelled and any(source.stages) else (),
        )
        # With nothing to draw, the onsets still take a look ahead.
        asked = times if len(times) else source.times[-1:] + self.horizon.step
        futures = self.run.futures(
            given, self.clock.to_run(asked), samples, _own_seed(source, seed)
        )
        onsets = []
        for sample, future in enumerate(futures):
            frames[sample, ~real] = to_bytes(future.frames[: len(times)])
            if future.stages:
                stages[sample, ~real] = future.stages[: len(times)]
            onsets.append({name: self.clock.from_run(t) for name, t in future.onsets.items()})
        likely = onsets_of(source, self.stage_names, onsets) if self.labelled else []
        return Forecast(
            source, every_time[order], real, frames, stages.tolist(), likely, self.dataset.synthetic
        )


def _require_able(run: Run) -> None:
    require(
        run.can_forecast or run.recipe == "fast",
        f"{run.folder} was trained with the {run.recipe} recipe, which cannot continue a real "
        "specimen. Train a run with the default recipe.",
    )
    require(
        run.can_forecast,
        f"{run.folder} is from an earlier Morphogen, whose generator cannot continue a real "
        "specimen. Train a new run.",
    )


def _loaded(run: Run, data: Data, read: ReadOptions) -> Dataset:
    if not run.manifest.timed:
        read = replace(read, interval=None)  # The clock applies it, to the run's frames too.
    try:
        return load(data, run.size, read)
    except MorphogenError:
        # A few early frames may not show the order of their stages, which the run knows.
        if run.manifest.labelled and not read.stage_order:
            with suppress(MorphogenError):
                return load(data, run.size, replace(read, stage_order=run.manifest.stage_names))
        raise


def _own_seed(source: TimeLapse, seed: int) -> int:
    """A specimen's futures depend on its name, and not on what else the data holds."""
    name = zlib.crc32(source.name.encode(errors="backslashreplace"))
    return int(np.random.default_rng([seed, name]).integers(MAX_SEED))
