"""Forecasts, as the API returns them and as a folder of DATA."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.data.writing import write_sequences
from morphogen.errors import require
from morphogen.evaluation.verdict import Answer
from morphogen.forecasting.forecaster import Forecast, Forecaster
from morphogen.forecasting.onsets import Onset
from morphogen.forecasting.skill import Skill
from morphogen.notebook import Displayed
from morphogen.synthesis.provenance import marks_of
from morphogen.synthesis.run import Tally
from morphogen.synthesis.settings import Steering


@dataclass(frozen=True, repr=False)
class Forecasts(Displayed):
    """What `forecast` found. `specimens` is empty if the frames were written to a folder."""

    specimens: list[Forecast] = field(default_factory=list)
    onsets: list[Onset] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # Why a sequence lacks what was asked.
    skill: Skill | None = None  # Only from a check, as is the verdict.
    verdict: list[Answer] = field(default_factory=list)

    def array(self) -> Array:
        """All frames as uint8 (specimens, samples, T, H, W, C), real ones included.

        Raises:
            MorphogenError: The futures differ in length, or went to a folder.
        """
        lengths = {len(specimen.times) for specimen in self.specimens}
        require(lengths, "The frames are in the output folder. Leave `out` away to get arrays.")
        require(len(lengths) == 1, "The futures differ in length. Take each specimen's `frames`.")
        return np.stack([specimen.frames for specimen in self.specimens])

    def time_lapses(self) -> list[TimeLapse]:
        """Every future, as DATA for any other function."""
        return [future for specimen in self.specimens for future in specimen.time_lapses()]


def write_forecasts(
    folder: Path, forecaster: Forecaster, forecasts: Iterable[Forecast], format: str, seed: int
) -> None:
    """Write each forecast as it comes, so that memory does not grow with their number."""
    pixels = forecaster.dataset.pixels

    def futures() -> Iterator[TimeLapse]:
        for forecast in forecasts:
            for future in forecast.time_lapses():
                is_deep = pixels.dtype != "uint8"
                yield replace(future, frames=future.frames / np.float32(255)) if is_deep else future

    origin = forecaster.run.origin(seed, Steering(), Tally())
    origin["stage_names"] = list(forecaster.stage_names)
    origin["stages_are_spans_of_time"] = False
    # The folder holds real frames, so whatever trains on it has seen those specimens.
    origin["trained_on"] = [*origin["trained_on"], marks_of(forecaster.dataset)]
    write_sequences(folder, futures(), format, pixels, forecaster.clock.timed, lambda: origin)
