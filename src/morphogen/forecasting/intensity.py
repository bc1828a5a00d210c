"""Bring DATA's frames to the channels and the intensity scale that a run learnt."""

import logging
from dataclasses import dataclass, field, fields, replace

import numpy as np

from morphogen.data.timelapse import Array, Dataset, Pixels, evenly
from morphogen.data.writing import to_bytes
from morphogen.errors import require
from morphogen.forecasting.clock import Clock
from morphogen.staging.intensity import brightness_table, mean_level
from morphogen.synthesis.run import Run

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # As cameras and Pillow make grey.
_COMPARED_SEQUENCES = 8
_COMPARED_FRAMES = 4
_PERCENTILES = (5, 25, 50, 75, 95, 99)
# Frames whose percentiles lie this far from the run's own, as a share of black to white, were
# not taken as the training frames were.
_UNLIKE = 0.2
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Converted(Dataset):
    """A dataset whose frames are converted as they are taken, so that none is stored twice."""

    table: Array | None = field(default=None, kw_only=True)  # (C, 256) uint8

    def take(self, rows: Array) -> Array:
        frames = super().take(rows)
        if self.table is not None:
            frames = self.table[np.arange(len(self.table)), frames]
        if frames.shape[-1] > self.pixels.channels:
            frames = np.asarray((frames @ _LUMA).round(), np.uint8)[..., None]
        return frames


def on_scale_of(run: Run, dataset: Dataset, clock: Clock) -> Dataset:
    """The dataset, with `take` giving frames as the run knows them.

    A run holds no training frames, so its own frames at the same times stand in for them.

    Raises:
        MorphogenError: The channels cannot be matched.
    """
    _check_channels(dataset.pixels, run.pixels)
    rows, expected = _comparable_frames(run, dataset, clock)
    own = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    own["pixels"] = replace(run.pixels, micrometres=dataset.pixels.micrometres)
    readings = [_Converted(**own, table=table) for table in _tables(dataset, run.pixels, expected)]
    gaps = [_gap(reading.take(rows), expected) for reading in readings]
    same_depth = dataset.pixels.dtype == run.pixels.dtype
    # At the run's own depth, values mean what they meant in training unless that is plainly wrong.
    best = 0 if same_depth and not gaps[0] > _UNLIKE > min(gaps) else int(np.argmin(gaps))
    if best or not same_depth:
        log.warning(
            "The data (%s) has another intensity scale than the run's (%s), and was brought to it.",
            _described(dataset.pixels),
            _described(run.pixels),
        )
    if gaps[best] > _UNLIKE:
        log.warning(
            "The data is much brighter, darker or flatter than the run's own frames. If it was "
            "recorded otherwise than the training data, do not trust these forecasts."
        )
    return readings[best]


def _check_channels(own: Pixels, wanted: Pixels) -> None:
    if own.channels == wanted.channels:
        return
    is_colour = own.channels == 3 and not own.fluorescence
    remedy = "Choose the same ones as in training with --channel."
    if own.channels < wanted.channels:
        remedy = "Give it data like its training data, or train a run on data like this."
    require(
        is_colour and wanted.channels == 1,
        f"The run was trained on {_channels(wanted)}, and the data has {_channels(own)}. {remedy}",
    )
    log.warning("The run was trained on grey frames, so the data's colour was turned to grey.")


def _channels(pixels: Pixels) -> str:
    return "1 channel (grey)" if pixels.channels == 1 else f"{pixels.channels} channels"


def _described(pixels: Pixels) -> str:
    return f"{pixels.dtype}, {min(pixels.low):g} to {max(pixels.high):g}"


def _comparable_frames(run: Run, dataset: Dataset, clock: Clock) -> tuple[Array, Array]:
    """Rows of the dataset, and frames that the run generates for about their times."""
    rows = []
    expected = []
    chosen = evenly(len(dataset), _COMPARED_SEQUENCES)
    for index, made in zip(chosen, run.sequences(len(chosen), screen=False), strict=True):
        positions = evenly(len(dataset[index]), _COMPARED_FRAMES)
        times = clock.to_run(dataset[index].times[positions] * clock.data_unit)
        rows.append(dataset.starts[index] + positions)
        expected.append(to_bytes(made.frames[np.abs(times[:, None] - made.times).argmin(1)]))
    return np.concatenate(rows), np.concatenate(expected)


def _tables(dataset: Dataset, wanted: Pixels, expected: Array) -> list[Array | None]:
    """The ways to read the data: by its values, at another camera's depth, or black to white."""
    if dataset.pixels.dtype == wanted.dtype == "uint8":
        return [None]
    scale = replace(wanted, channels=dataset.pixels.channels)
    expected_level = float(wanted.to_source(expected / 255).mean())
    tables = [
        brightness_table(dataset, scale, level) for level in (mean_level(dataset), expected_level)
    ]
    return [*(None if table is None else to_bytes(table) for table in tables), None]


def _gap(frames: Array, expected: Array) -> float:
    difference = np.percentile(frames, _PERCENTILES) - np.percentile(expected, _PERCENTILES)
    return float(np.abs(difference).mean() / 255)
